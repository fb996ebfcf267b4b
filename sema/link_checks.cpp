#include "sema/link_checks.hpp"

#include <unordered_set>

#include "ir/build.hpp"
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

void report_undefined(Context& cx) {
  std::vector<std::string_view> defined;
  for (const auto& [name, kind] : cx.pending.promised) defined.emplace_back(name);
  std::unordered_set<const void*> reported;
  for (const auto& [entity, site] : cx.pending.uses) {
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
