#include "sema/openmp/reductions.hpp"

#include <algorithm>

#include "analysis/terms.hpp"
#include "ir/build.hpp"
#include "sema/declarations.hpp"
#include "sema/declarators.hpp"
#include "sema/expressions.hpp"
#include "sema/initializers.hpp"
#include "sema/linker.hpp"
#include "sema/openmp/loops.hpp"
#include "sema/openmp/team.hpp"
#include "sema/parts.hpp"
#include "sema/sections.hpp"

namespace accsh::sema {
namespace {

/// Each of the two is a function of two pointers.
std::string name_of(std::string_view role, std::string_view op, const Type* type) {
  return fmt::format("{} {} {}", role, op, key_of(type));
}

ir::Function* find_function(const Context& cx, std::string_view role, const Clause& clause,
                            const Type* type) {
  const Symbol* symbol = cx.scopes.find(name_of(role, clause.op.text, type));
  return symbol ? symbol->function : nullptr;
}

const Type* element_named(Context& cx, const grammar::Argument& argument) {
  const Type* element = nullptr;
  const grammar::Expr* head = argument.expr;
  if (std::holds_alternative<grammar::Subarray>(head->node)) {
    cx.out().capture([&] { element = read_section(cx, *head, Naming::reduced).element; });
    return element;
  }
  return innermost(lower_unevaluated(cx, *head).type);
}

/// `action` gives its body, in which `names` stand for what its parameters point to.
void define_role(Context& cx, std::string_view role, const Clause& heading, const Type* type,
                 std::array<std::string_view, 2> names, const std::function<void(const ir::Expr&)>& action) {
  const Type* pointer = cx.types.pointer_to(type);
  const Type* signature = cx.types.function(cx.types.void_type(), {pointer, pointer}, false);
  Frame frame(cx.program.arena);
  const Override inside(cx.frame, &frame);
  frame.name = fmt::format("{} of '{}'", role, heading.op.text);
  frame.out.where = heading.where;
  ir::Function* function = add_function(cx, {frame.name, heading.where}, signature);
  {
    const Scopes::Nested scope(cx.scopes);
    for (const std::string_view name : names)
      declare_reference(cx, {name, heading.where}, type,
                        ir::read(function->parameters.emplace_back(cx.program.arena.temporary(Scalar::ptr))));
    action(ir::read(function->parameters.front()));
  }
  frame.out.finish(*function);
  cx.pending.defined.push_back(function);
  cx.scopes.current().names[name_of(role, heading.op.text, type)] = {.kind = Symbol::Kind::function,
                                                                     .type = signature,
                                                                     .where = heading.where,
                                                                     .function = function,
                                                                     .generation = cx.generation};
}

void emit_initializer(Context& cx, const Clause& clause, const Type* type, const ir::Expr& own) {
  if (!clause.initializer) return void(lower(cx, *only_argument(clause).expr, Use::effect));
  ir::Variable* value = make_compound_literal(cx, type, *clause.initializer);
  store(cx, in_memory(type, own, nullptr), value_of(cx, variable_operand(value, type), clause.where));
}

void call_for_elements(Context& cx, ir::Function* function, ir::Variable* first, ir::Variable* second,
                       Location where) {
  const ir::Expr stride = bytes_of(innermost(first->type));
  const Site* site = cx.site(where, function->name);
  cx.pending.assumptions[site] = function->type;
  emit_repeated(cx, analysis::divide(bytes_of(first->type), analysis::maximum(stride, ir::i64(1))),
                [&](const ir::Expr& index) {
                  const ir::Expr offset = analysis::multiply(index, stride);
                  cx.out().emit(ir::Call{.function = function,
                                         .arguments = {ir::offset(ir::address(first), offset),
                                                       ir::offset(ir::address(second), offset)},
                                         .site = site});
                });
}

}  // namespace

std::string key_of(const Type* type) {
  if (is_pointer(type)) return "*" + key_of(type->element);
  return is_record(type) ? fmt::format("{}", static_cast<const void*>(type->record))
                         : std::string(spelling(type->scalar));
}

void declare_reduction(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Clause& heading = *stmt.directive->argument;
  const Clause* initializer = find_clause(checked_clauses(*stmt.directive, "initializer"), "initializer");
  for (const grammar::Argument& argument : heading.arguments) {
    const Type* type = resolve(cx, *argument.type);
    if (!is_complete(type) || (!is_scalar(type) && !is_record(type)))
      throw Fault(Kind::type, argument.where, "a reduction cannot be declared for {}", quoted(type));
    define_role(cx, "combiner", heading, type, {"omp_out", "omp_in"},
                [&](const ir::Expr& /*own*/) { lower(cx, *heading.step, Use::effect); });
    define_role(cx, "initializer", heading, type, {"omp_priv", "omp_orig"}, [&](const ir::Expr& own) {
      if (initializer) return emit_initializer(cx, *initializer, type, own);
      cx.out().emit(ir::Fill{own, ir::integer(Scalar::u8, 0), bytes_of(type), ir::trusted(Scalar::u8)});
    });
  }
}

bool has_declared_operator(Context& cx, const Clause& clause) {
  return clause.name.ends_with("reduction") &&
         std::ranges::any_of(clause.arguments, [&](const grammar::Argument& argument) {
           return find_function(cx, "combiner", clause, element_named(cx, argument)) != nullptr;
         });
}

void DeclaredReductions::add(Context& cx, const Clause& clause, std::vector<ir::Reduction>& others) {
  for (const grammar::Argument& argument : clause.arguments) {
    const Type* type = element_named(cx, argument);
    ir::Function* combiner = find_function(cx, "combiner", clause, type);
    if (!combiner) {
      add_reductions(cx, with_only(clause, argument), others);
    } else if (std::holds_alternative<grammar::Identifier>(argument.expr->node)) {
      items_.push_back({root_variable(cx, *argument.expr), argument.where, combiner,
                        find_function(cx, "initializer", clause, type)});
    } else {
      throw Fault(Kind::unsupported, argument.where,
                  "a reduction by '{}' takes a whole variable or array, not '{}'", clause.op.text,
                  grammar::spelling(*argument.expr));
    }
  }
}

void DeclaredReductions::around(Context& cx, std::optional<ir::TeamDirective::Kind> guard,
                                const std::function<void()>& action) const {
  if (items_.empty()) return action();
  const Scopes::Nested scope(cx.scopes);
  std::vector<ir::Variable*> copies;
  for (const Item& item : items_) {
    copies.push_back(declare_local(cx, {item.variable->name, item.where}, item.variable->type));
    call_for_elements(cx, item.initializer, copies.back(), item.variable, item.where);
  }
  action();
  ir::Block combining = cx.out().capture([&] {
    for (std::size_t k = 0; k < items_.size(); ++k)
      call_for_elements(cx, items_[k].combiner, items_[k].variable, copies[k], items_[k].where);
  });
  if (!guard) return cx.out().append(std::move(combining));
  const auto construct = team_construct(*guard, items_.front().where);
  construct->team->name = ir::TeamDirective::reductions_lock;
  cx.out().emit(ir::Compute{construct, std::move(combining)});
}

std::vector<ir::Variable*> DeclaredReductions::variables() const {
  std::vector<ir::Variable*> all;
  std::ranges::transform(items_, std::back_inserter(all), &Item::variable);
  return all;
}

}  // namespace accsh::sema
