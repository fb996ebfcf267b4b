#include "sema/link_checks.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/build.hpp"
#include "ir/tracer.hpp"
#include "ir/walk.hpp"
#include "sema/analyzer.hpp"

namespace accsh::sema {
namespace {

constexpr std::string_view missing_definition = "is declared, but no file defines it";

bool can_convert(Scalar from, Scalar to) {
  if (from == Scalar::ptr || to == Scalar::ptr) return from == to || is_integer(from) || is_integer(to);
  return true;
}

Fault mismatch(const ir::Call& call, std::string_view problem) {
  const ir::Function& callee = *call.function;
  return Fault(Kind::link, call.site->where, "this call of '{}' {}; declare it as it is defined", callee.name,
               problem)
      .note(callee.where, "it is defined here, as {}", quoted(callee.type));
}

void fit_arguments(ir::Call& call, const Type* assumed) {
  const Type* actual = call.function->type;
  if (assumed->is_variadic != actual->is_variadic ||
      (actual->is_variadic && assumed->parameters.size() != actual->parameters.size())) {
    throw mismatch(call, "has its '...' wrong");
  }
  if (is_record(assumed->element) != is_record(actual->element) ||
      (is_record(actual->element) && ir::size_of(*assumed->element) != ir::size_of(*actual->element))) {
    throw mismatch(call, "expects another type of result");
  }
  // Spare arguments do no harm under gcc, and old programs pass them.
  const std::vector<Scalar>& parameters = call.function->signature.parameters;
  if (call.arguments.size() < parameters.size()) throw mismatch(call, "has too few arguments");
  call.arguments.resize(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!can_convert(call.arguments[i]->type, parameters[i]))
      throw mismatch(call, "has an argument of the wrong type");
    call.arguments[i] = ir::convert(parameters[i], call.arguments[i]);
  }
}

/// Fits the call at `block[index]`, and gives the index of the last statement that it now takes.
std::size_t fit_call(Context& cx, ir::Block& block, std::size_t index) {
  ir::Call& call = *block[index].as<ir::Call>();
  fit_arguments(call, cx.pending.assumptions.at(call.site));
  call.returns = call.function->signature.result;
  ir::Variable* wanted = call.result;
  if (!wanted || wanted->scalar == call.returns) return index;
  if (call.returns == Scalar::none || !can_convert(call.returns, wanted->scalar)) {
    throw mismatch(call, "expects another type of result");
  }
  ir::Variable* given = call.result = cx.program.arena.temporary(call.returns);
  const Location where = block[index].where;
  const auto at = [&](std::size_t place) { return block.begin() + static_cast<std::ptrdiff_t>(place); };
  block.emplace(at(index + 1), ir::Assign{wanted, ir::convert(wanted->scalar, ir::read(given))}, where);
  block.emplace(at(index), ir::Declare{given}, where);
  return index + 2;
}

/// The new `inline` functions that no other new code leads to, and that lead to one of `targets`.
std::unordered_set<const ir::Function*> unreached_users(
    const Context& cx, const std::unordered_set<const ir::Function*>& targets) {
  const auto& inlines = cx.pending.inlines;
  ir::Tracer reached;
  for (const ir::Function* function : cx.pending.defined) {
    if (!inlines.contains(function) || cx.is_old(*function)) reached.mark(function);
  }
  reached.finish();

  std::unordered_set<const ir::Function*> users;
  for (const ir::Function* function : inlines) {
    if (reached.has(function)) continue;
    ir::Tracer own;
    own.mark(function);
    own.finish();
    if (std::ranges::any_of(targets, [&](const ir::Function* target) { return own.has(target); }))
      users.insert(function);
  }
  return users;
}

void fit_calls(Context& cx, ir::Block& block) {
  for (std::size_t i = 0; i < block.size(); ++i) {
    const auto* call = block[i].as<ir::Call>();
    if (call && call->function) cx.recover([&] { i = fit_call(cx, block, i); });
    ir::for_each_block(block[i], [&](ir::Block& inner) { fit_calls(cx, inner); });
  }
}

}  // namespace

bool is_about_missing_definition(const Diagnostic& error) {
  return error.kind == Kind::link && error.message.find(missing_definition) != std::string::npos;
}

void drop_unusable_inlines(Context& cx) {
  Pending& pending = cx.pending;
  std::unordered_set<const ir::Function*> unusable;
  for (const Pending::Use& use : pending.uses) {
    if (!cx.tables.definitions.contains(use.entity)) unusable.insert(use.user);
  }
  for (const Pending::Refusal& refusal : pending.refusals) unusable.insert(refusal.user);
  std::erase_if(unusable, [&](const ir::Function* function) { return !pending.inlines.contains(function); });

  const auto dropped = unusable.empty() ? unusable : unreached_users(cx, unusable);
  std::erase_if(pending.uses, [&](const Pending::Use& use) { return dropped.contains(use.user); });
  std::erase_if(pending.defined, [&](ir::Function* function) {
    if (!dropped.contains(function)) return false;
    function->is_defined = function->has_constructs = false;
    function->body.clear();
    cx.tables.definitions.erase(function);
    return true;
  });
  for (const Pending::Refusal& refusal : pending.refusals) {
    if (!dropped.contains(refusal.user)) cx.diagnostics->add(refusal.error);
  }
}

void report_undefined(Context& cx) {
  std::vector<std::string_view> defined;
  for (const auto& [name, kind] : cx.pending.promised) defined.emplace_back(name);
  std::unordered_set<const void*> reported;
  for (const auto& [entity, site, user] : cx.pending.uses) {
    if (cx.tables.definitions.contains(entity) || !reported.insert(entity).second) continue;
    cx.recover([&, &site = site] {
      throw Fault(Kind::link, site.where, "'{}' {}{}", site.name, missing_definition,
                  did_you_mean(site.name, defined))
          .note({}, "if another source file does, name that with --with; if a C library does, with -l");
    });
  }
}

void fit_calls(Context& cx) {
  for (ir::Function* function : cx.pending.defined) fit_calls(cx, function->body);
}

}  // namespace accsh::sema
