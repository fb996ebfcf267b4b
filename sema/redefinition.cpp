#include "sema/redefinition.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/file_statics.hpp"

namespace accsh::sema {
namespace {

struct Replacement {
  const Symbol* earlier;
  const Symbol* later;
  std::vector<const ir::Function*> users;
};

using Replacements = std::map<std::string_view, Replacement>;

Replacements find_replacements(const Context& cx) {
  Replacements replaced;
  const auto compare = [&](const std::string& name, const Symbol& earlier, const Symbol* later) {
    // A file does not replace another's `static` name, but only hides it.
    if (later && !earlier.is_library && earlier.entity() && earlier.entity() != later->entity() &&
        !(cx.pending.loads_file && is_static_of_file(cx.tables, name, earlier)))
      replaced[name] = {&earlier, later};
  };
  std::set<std::string_view> seen;
  for (const auto& [name, earlier] : cx.tables.lasting.names.changes()) {
    if (seen.insert(name).second && earlier) compare(name, *earlier, find_in(cx.tables.lasting.names, name));
  }
  for (const auto& [file, names] : cx.tables.statics.changes()) {
    if (!names) continue;
    for (const auto& [name, earlier] : *names)
      compare(name, earlier, find_in(*find_in(cx.tables.statics, file), name));
  }
  return replaced;
}

Premise premise_of(const Symbol& symbol) {
  if (symbol.variable == nullptr) return {symbol.function->is_address_taken};
  return {symbol.variable->scalar != Scalar::none && symbol.variable->is_address_taken,
          symbol.variable->declared};
}

/// The functions and variables that a body names.
std::set<const void*> named_in(const ir::Block& body) {
  std::set<const void*> named;
  ir::walk(body, [&](const ir::Stmt& stmt) {
    if (const auto* call = stmt.as<ir::Call>(); call && call->function) named.insert(call->function);
    ir::for_each_target(stmt, [&](const ir::Variable* target) { named.insert(target); });
  });
  ir::walk_nodes(body, [&](const ir::Node& node) {
    if (node.op == ir::Op::function) named.insert(node.function());
    if (node.op == ir::Op::read || node.op == ir::Op::address) named.insert(node.variable());
  });
  return named;
}

void warn_of_users(Context& cx, std::string_view name, Replacement& replacement) {
  const ir::Expr &before = replacement.earlier->constant, &now = replacement.later->constant;
  if (replacement.users.empty() || (before && now && ir::same(before, now))) return;
  std::ranges::sort(replacement.users, {}, &ir::Function::name);
  Diagnostic warning{
      Severity::warning, Kind::link, replacement.later->where,
      fmt::format("this '{}' cannot take the place of the earlier one, of the type {}, in code that is "
                  "compiled already",
                  name, quoted(replacement.earlier->type))};
  for (const ir::Function* user : replacement.users)
    warning.note(user->where, "'{}' still uses the earlier one; define it again", user->name);
  cx.diagnostics->add(std::move(warning));
}

void trace_names(const auto& names, ir::Tracer& tracer) {
  for (const auto& [name, symbol] : names) {
    tracer.mark(symbol.where);
    tracer.mark(symbol.type);
    tracer.mark(symbol.variable);
    tracer.mark(symbol.function);
    tracer.mark(symbol.constant);
  }
}

}  // namespace

void note_premise(Context& cx, const Symbol& symbol) {
  if ((symbol.variable && cx.is_old(*symbol.variable)) || (symbol.function && cx.is_old(*symbol.function)))
    cx.pending.named.try_emplace(symbol.entity(), symbol, premise_of(symbol));
}

bool premises_hold(const Context& cx) {
  return std::ranges::none_of(cx.pending.functions, &ir::Function::is_address_taken) &&
         std::ranges::all_of(cx.pending.named, [](const auto& entry) {
           return premise_of(entry.second.first) == entry.second.second;
         });
}

bool check_replacements(Context& cx) {
  Replacements replaced = find_replacements(cx);
  if (replaced.empty()) return false;
  for (const auto& [name, symbol] : cx.tables.lasting.names) {
    if (!symbol.function || std::ranges::count(cx.pending.defined, symbol.function) != 0) continue;
    std::set<const void*> named = named_in(symbol.function->body);
    if (const auto* folded = find_in(cx.tables.folded_constants, name))
      named.insert(folded->begin(), folded->end());
    for (auto& [replaced_name, replacement] : replaced) {
      if (named.contains(replacement.earlier->entity())) replacement.users.push_back(symbol.function);
    }
  }
  for (auto& [name, replacement] : replaced) warn_of_users(cx, name, replacement);
  return true;
}

void trace_tables(const Context& cx, ir::Tracer& tracer) {
  const Tables& tables = cx.tables;
  for (const Scope* scope : {&tables.library, &tables.lasting}) {
    trace_names(scope->names, tracer);
    for (const auto& [name, tag] : scope->tags) {
      tracer.mark(tag.where);
      tracer.mark(tag.type);
    }
  }
  trace_names(tables.externals, tracer);
  for (const auto& [file, names] : tables.statics) trace_names(names, tracer);
  for (const auto& [builtin, wrapper] : tables.wrappers) tracer.mark(wrapper);
  tracer.mark(tables.atomic_lock);
  cx.types.trace(tracer);
}

void prune_tables(Context& cx, const ir::Tracer& tracer) {
  cx.tables.for_each_map([](auto& map) { map.commit(); });
  std::erase_if(cx.tables.definitions.commit(), [&](const auto& entry) { return !tracer.has(entry.first); });
  std::erase_if(cx.tables.literals.commit(), [&](const auto& entry) { return !tracer.has(entry.second); });
  for (auto& [function, folded] : cx.tables.folded_constants.commit())
    std::erase_if(folded, [&](const void* global) { return !tracer.has(global); });
  cx.types.forget_unmarked(tracer);
  cx.pending = {};
  cx.unit = {};
}

}  // namespace accsh::sema
