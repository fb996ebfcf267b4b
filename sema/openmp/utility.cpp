#include "sema/openmp/utility.hpp"

#include <bit>

#include "ir/build.hpp"
#include "sema/calls.hpp"
#include "sema/conversions.hpp"
#include "sema/declarations.hpp"
#include "sema/expressions.hpp"
#include "sema/parts.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

std::string requirement(std::string_view word) { return fmt::format("requires {}", word); }

ir::Variable& whole_variable_of(Context& cx, const grammar::Argument& argument, std::string_view user) {
  lower_unevaluated(cx, *argument.expr);
  ir::Variable* variable = root_variable(cx, *argument.expr);
  if (variable && std::holds_alternative<grammar::Identifier>(argument.expr->node)) return *variable;
  throw Fault(Kind::directive, argument.where, "'{}' takes the names of variables, and '{}' is not one", user,
              grammar::spelling(*argument.expr));
}

std::uint32_t alignment_for(Context& cx, const Clause* allocator, const Clause* align, bool in_target) {
  std::int64_t bytes = align ? constant_value(cx, *only_argument(*align).expr, "an alignment") : 1;
  if (bytes > INT32_MAX || bytes < 1 || !std::has_single_bit(static_cast<std::uint64_t>(bytes)))
    throw Fault(Kind::directive, align->where, "an alignment must be a power of two, not {}", bytes);
  const ir::Expr handle =
      allocator ? lower_integer(cx, *only_argument(*allocator).expr, "an allocator") : ir::i64(0);
  if (ir::constant_of(handle)) return static_cast<std::uint32_t>(bytes);
  if (in_target)
    throw Fault(
        Kind::unsupported, allocator->where,
        "in a 'target' region, a variable takes only a predefined allocator; use 'align', or 'omp_alloc'");
  call_hidden(cx, ir::team_call::check_allocator, {handle}, {allocator->where, "allocate"});
  return std::max(static_cast<std::uint32_t>(bytes), own_allocator_alignment);
}

void align_variables(Context& cx, const Clause& list, std::uint32_t bytes) {
  for (const grammar::Argument& argument : list.arguments) {
    ir::Variable& variable = whole_variable_of(cx, argument, "allocate");
    variable.align = std::max(variable.align, bytes);
  }
}

}  // namespace

void lower_hint(Context& cx, const grammar::DirectiveStmt& stmt) {
  const std::string_view name = stmt.directive->name;
  const std::string_view allowed = name == "declare simd"
                                       ? "simdlen linear aligned uniform inbranch notinbranch"
                                   : name == "nothing" || name == "end assumes"
                                       ? ""
                                       : "holds contains absent no_openmp no_openmp_routines no_parallelism";
  for (const Clause* clause : checked_clauses(*stmt.directive, allowed)) {
    if (clause->name == "holds") lower_unevaluated(cx, *only_argument(*clause).expr);
  }
  if (stmt.body) lower_statement(cx, *stmt.body);
}

void lower_error(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Location where = stmt.directive->where;
  const Clauses clauses = checked_clauses(*stmt.directive, "at severity message");
  const auto says = [&](std::string_view name, std::string_view allowed) {
    const Clause* clause = find_clause(clauses, name);
    return clause && checked_word(*clause, allowed) == words_of(allowed).back();
  };
  const bool is_warning = says("severity", "fatal warning");
  const Clause* message = find_clause(clauses, "message");
  const grammar::Expr* text = message ? only_argument(*message).expr : nullptr;
  const grammar::StringLiteral usual{"the program has an 'error' directive here"};
  if (says("at", "compilation execution")) {
    const Value given = text ? lower_value(cx, *text) : value_of(cx, string_operand(cx, usual), where);
    const Value pointer = assigned(
        cx, given,
        cx.types.pointer_to(cx.types.qualified(cx.types.basic(BasicType::char_), {.is_const = true})), where,
        "for 'message'");
    call_hidden(cx, is_warning ? ir::team_call::warning : ir::team_call::error, {pointer.expr},
                {where, "error"});
    return;
  }
  const auto* literal = text ? std::get_if<grammar::StringLiteral>(&text->node) : &usual;
  if (!literal)
    throw Fault(Kind::directive, message->where, "at compilation, 'message' takes a string literal");
  if (is_warning) return cx.warn(Kind::directive, where, "{}", literal->bytes);
  throw Fault(Kind::directive, where, "{}", literal->bytes);
}

void lower_threadprivate(Context& cx, const grammar::DirectiveStmt& stmt) {
  checked_clauses(*stmt.directive, "");
  for (const grammar::Argument& argument : stmt.directive->argument->arguments)
    make_thread_local(cx, whole_variable_of(cx, argument, "threadprivate"), argument.where);
}

void lower_requires(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  if (!cx.scopes.at_file_scope())
    throw Fault(Kind::directive, directive.where, "'requires' must stand at file scope");
  for (const Clause* clause : checked_clauses(
           directive, "unified_address unified_shared_memory dynamic_allocators atomic_default_mem_order")) {
    const std::string_view word =
        clause->arguments.empty() ? clause->name : checked_word(*clause, "seq_cst acq_rel relaxed");
    cx.scopes.file().names[requirement(word)] = {.where = clause->where};
    if (word == "unified_shared_memory")
      call_hidden(cx, ir::team_call::require_shared_memory, {}, {clause->where, {}});
  }
}

bool requires_that(const Context& cx, std::string_view word) {
  return cx.scopes.find(requirement(word)) != nullptr;
}

void lower_allocate(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Clauses clauses = checked_clauses(*stmt.directive, "allocator align");
  align_variables(cx, *stmt.directive->argument,
                  alignment_for(cx, find_clause(clauses, "allocator"), find_clause(clauses, "align"),
                                cx.frame->openmp.in_target));
}

void read_allocate_clause(Context& cx, const Clause& clause, bool in_target) {
  align_variables(cx, clause,
                  alignment_for(cx, find_part(clause, "allocator"), find_part(clause, "align"), in_target));
}

void read_uses_allocators(Context& cx, const Clause& clause) {
  for (const Clause& item : clause.parts) {
    if (!cx.scopes.find(item.name))
      throw Fault(Kind::undeclared, item.where, "'{}' is not declared", item.name);
    if (item.arguments.empty()) continue;
    const Operand traits = lower(cx, *item.arguments.front().expr);
    if (!is_array(traits.type) || !is_complete(traits.type))
      throw Fault(Kind::type, item.where, "the traits of '{}' must be an array", item.name);
    const Type* number = cx.types.of(Scalar::i64);
    const Operand handle = call_library(
        cx, "omp_init_allocator",
        {{number, ir::i64(0)}, {number, length_of(traits.type)}, value_of(cx, traits, item.where)},
        item.where, Use::value);
    cx.out().emit(ir::Assign{declare_local(cx, {item.name, item.where}, handle.type), handle.expr});
  }
}

}  // namespace accsh::sema
