#include "sema/routines.hpp"

#include "sema/device_types.hpp"
#include "sema/expressions.hpp"
#include "sema/linker.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

grammar::Name function_name(const Clause& clause) {
  const grammar::Argument& argument = only_argument(clause);
  if (const auto* identifier = std::get_if<grammar::Identifier>(&argument.expr->node))
    return {identifier->name, argument.where};
  if (const auto* string = std::get_if<grammar::StringLiteral>(&argument.expr->node))
    return {string->bytes, argument.where};
  throw Fault(Kind::directive, argument.where, "'{}' takes the name of a function", clause.name);
}

void check_level_arguments(Context& cx, const Clause& clause) {
  for (const grammar::Argument& argument : clause.arguments) {
    if (argument.label != "dim")
      cx.warn(Kind::directive, argument.where, "a size means nothing on a routine's '{}'", clause.name);
    check_count(cx, clause, argument);
  }
}

UnitState::Routine read_routine(Context& cx, const Directive& directive) {
  UnitState::Routine routine{.directive = {.where = directive.where}};
  const Clause* level = nullptr;
  for (const Clause* clause :
       for_this_device(cx, checked_clauses(directive, "gang worker vector seq bind nohost device_type"))) {
    if (clause->name == "bind") {
      routine.bind = function_name(*clause);
    } else if (clause->name == "nohost") {
      routine.directive.no_host = true;
    } else if (std::exchange(level, clause)) {
      throw Fault(Kind::directive, clause->where,
                  "a routine has just one of 'gang', 'worker', 'vector' and 'seq'");
    }
  }
  if (level) {
    check_level_arguments(cx, *level);
    routine.directive.levels = {level->name == "gang", has_word("gang worker", level->name),
                                level->name != "seq"};
  }
  return routine;
}

const Symbol& named_function(const Context& cx, const Symbol* symbol, grammar::Name name) {
  if (symbol && symbol->kind == Symbol::Kind::function) return *symbol;
  if (symbol && symbol->kind == Symbol::Kind::broken) throw Abandoned();
  throw Fault(Kind::undeclared, name.where, "no function '{}' is declared here{}", name.text,
              cx.scopes.suggestion(name.text));
}

void attach(Context& cx, UnitState::Routine routine, const Symbol& symbol) {
  // The library's functions are known on every device as they are.
  if (symbol.is_library) return;
  ir::Function& function = *symbol.function;
  const bool is_current = function.routine && function.routine->where.file == routine.directive.where.file;
  if (is_current && function.routine->levels != routine.directive.levels) {
    throw Fault(Kind::directive, routine.directive.where, "'{}' is already a routine of another level",
                function.name)
        .note(function.routine->where, "that directive is here");
  }
  cx.remember(&function.routine);
  if (function.routine) routine.directive.bound = function.routine->bound;
  function.routine = routine.directive;
  routine.function = &function;
  if (routine.bind.where) cx.unit.bindings.push_back(routine);
}

void resolve_binding(Context& cx, const UnitState::Routine& routine) {
  const Symbol* symbol = look_up(cx, routine.bind);
  if (!symbol) symbol = find_in(cx.tables.externals, routine.bind.text);
  const Symbol& named = named_function(cx, symbol, routine.bind);
  ir::Function* bound = named.builtin ? wrapper_of(cx, *named.builtin, routine.bind.where) : named.function;
  if (bound->signature != routine.function->signature) {
    throw Fault(Kind::type, routine.bind.where,
                "'{}' has the type {}, so it cannot stand for '{}', which has {}", bound->name,
                quoted(bound->type), routine.function->name, quoted(routine.function->type));
  }
  if (!named.builtin) cx.pending.uses.push_back({bound, {routine.bind.where, bound->name}});
  routine.function->routine->bound = bound;
  bound->is_bound = true;
}

}  // namespace

void lower_routine(Context& cx, const Directive& directive) {
  const UnitState::Routine routine = read_routine(cx, directive);
  if (!directive.argument) {
    cx.unit.next_routine = routine;
    return;
  }
  const grammar::Name name = function_name(*directive.argument);
  if (!cx.scopes.find(name.text) && cx.unit.own_functions.contains(name.text)) {
    cx.unit.early_routines[name.text] = routine;
  } else {
    attach(cx, routine, named_function(cx, cx.scopes.find(name.text), name));
  }
}

void apply_routine(Context& cx, const Symbol& function) {
  if (const auto routine = std::exchange(cx.unit.next_routine, std::nullopt)) attach(cx, *routine, function);
  if (!function.function) return;
  if (const auto early = cx.unit.early_routines.extract(function.function->name))
    attach(cx, early.mapped(), function);
}

void check_routine_applied(Context& cx) {
  if (const auto routine = std::exchange(cx.unit.next_routine, std::nullopt)) {
    cx.diagnostics->error(Kind::directive, routine->directive.where,
                          "a function must follow this 'routine'; or name one, as in 'routine(f)'");
  }
}

void resolve_bindings(Context& cx) {
  for (const UnitState::Routine& routine : cx.unit.bindings)
    cx.recover([&] { resolve_binding(cx, routine); });
}

}  // namespace accsh::sema
