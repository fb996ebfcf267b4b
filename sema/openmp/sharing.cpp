#include "sema/openmp/sharing.hpp"

#include <algorithm>
#include <span>
#include <unordered_set>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/expressions.hpp"
#include "sema/openmp/defaults.hpp"
#include "sema/openmp/loops.hpp"
#include "sema/openmp/utility.hpp"
#include "sema/parts.hpp"
#include "sema/sections.hpp"
#include "sema/sequencing.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

using ir::Op;
using Variables = std::unordered_set<const ir::Variable*>;

const ir::Assign* last_assignment(const ir::Block& block) {
  return block.empty() ? nullptr : block.back().as<ir::Assign>();
}

ir::Expr as_number(const ir::Expr& value) {
  return ir::convert(Scalar::i64, value->type == Scalar::ptr ? ir::convert(Scalar::u64, value) : value);
}

/// How many iterations came before this one; null unless the loop sets an index and then steps it.
ir::Expr iteration_number(const ir::Loop& loop, const Site* site) {
  const ir::Assign* init = last_assignment(loop.init);
  const ir::Assign* step = last_assignment(loop.step);
  if (!init || !step || init->variable != step->variable || loop.step.size() != 1) return nullptr;
  ir::Variable* index = init->variable;
  if (!is_integer(index->scalar) && index->scalar != Scalar::ptr) return nullptr;
  const auto is_index = [&](const ir::Node& node) { return node.op == Op::read && node.variable() == index; };
  if (ir::any_node(init->value, is_index)) return nullptr;

  // From zero one step leads to the stride, which is negative even for an unsigned index that runs down.
  const ir::Expr stepped = ir::rewrite(step->value, [&](const ir::Expr& node) {
    return is_index(*node) ? ir::integer(index->scalar, 0) : nullptr;
  });
  const ir::Expr spare_bits = ir::i64(64 - 8 * std::int64_t{size_of(index->scalar)});
  const ir::Expr stride =
      ir::binary(Op::shift_right, ir::binary(Op::shift_left, as_number(stepped), spare_bits), spare_bits);
  const ir::Expr distance = ir::binary(Op::subtract, as_number(ir::read(index)), as_number(init->value));
  return ir::constant_of(stride) == 1 ? distance : ir::binary(Op::divide, distance, stride, site);
}

constexpr std::string_view privatizing_clauses =
    "private firstprivate lastprivate linear reduction in_reduction";

std::vector<const ir::Variable*> variables_in(const Context& cx, const Clauses& clauses,
                                              std::string_view names) {
  std::vector<const ir::Variable*> variables;
  for (const Clause* clause : clauses) {
    if (!has_word(names, clause->name)) continue;
    for (const grammar::Argument& argument : clause->arguments)
      variables.push_back(root_variable(cx, *argument.expr));
  }
  return variables;
}

/// Finds the variables whose sharing nothing states.
class UnnamedUses {
 public:
  explicit UnnamedUses(Context& cx) : cx_(cx) {}

  /// The first `collapsed` loops, from the block inward, belong to a directive further out.
  void check(const ir::Block& block, const Variables& named, std::uint32_t collapsed = 0) {
    for (const ir::Stmt& stmt : block) {
      Variables inside = named;
      const std::uint32_t loops = add_privates_of(stmt, collapsed, inside);
      const auto use = [&](const ir::Variable* variable) {
        if (!inside.contains(variable)) report(*variable, stmt.where);
      };
      ir::for_each_target(stmt, use);
      ir::for_each_operand(stmt, [&](const ir::Expr& operand) {
        ir::walk_nodes(operand, [&](const ir::Node& node) {
          if (node.op == Op::read || node.op == Op::address) use(node.variable());
        });
      });
      ir::for_each_block(stmt,
                         [&](const ir::Block& inner) { check(inner, inside, std::max(loops, 1U) - 1); });
    }
  }

 private:
  /// Gives how many loops, from this one inward, have an index that is private by the rules.
  static std::uint32_t add_privates_of(const ir::Stmt& stmt, std::uint32_t collapsed, Variables& named) {
    const auto add = [&](const std::vector<ir::Section>& sections) {
      for (const ir::Section& section : sections) named.insert(section.variable);
    };
    if (const auto* construct = stmt.as<ir::Compute>()) add(construct->directive->privates);
    const auto* loop = stmt.as<ir::Loop>();
    if (!loop) return 0;
    if (loop->directive) add(loop->directive->privates);
    const std::uint32_t loops = loop->directive ? loop->directive->collapse : collapsed;
    if (const ir::Assign* step = last_assignment(loop->step); step && loops != 0)
      named.insert(step->variable);
    return loops;
  }

  /// Constants have been shared without a clause up to OpenMP 3.1, and the library's variables are not seen.
  void report(const ir::Variable& variable, Location where) {
    const Symbol* outer = variable.name.empty() ? nullptr : cx_.scopes.find(variable.name);
    if (!outer || outer->variable != &variable || innermost(variable.type)->is_const ||
        variable.is_thread_local)
      return;
    if (!reported_.insert(&variable).second) return;
    cx_.recover([&] {
      throw Fault(Kind::directive, where,
                  "'{}' is in no clause, which 'default(none)' requires; name it in 'shared', 'private' or "
                  "'firstprivate'",
                  variable.name);
    });
  }

  Context& cx_;
  Variables reported_;
};

}  // namespace

void add_linears(Context& cx, const Clause& clause, std::vector<Linear>& linears, ir::LoopDirective& loop) {
  const ir::Expr step = clause.step ? lower_integer(cx, *clause.step, "the step of 'linear'") : ir::i64(1);
  for (const grammar::Argument& argument : clause.arguments) {
    const Operand operand = lower_target(cx, *argument.expr);
    const Type* type = operand.type;
    if (!operand.variable || !(is_integral(type) || (is_pointer(type) && is_complete(type->element)))) {
      throw Fault(Kind::type, argument.where,
                  "'linear' takes an integer or pointer variable, and '{}' is not one",
                  grammar::spelling(*argument.expr));
    }
    ir::Variable* start = cx.out().temporary(type);
    cx.out().emit(ir::Assign{start, ir::read(operand.variable)});
    const ir::Expr unit = is_pointer(type) ? bytes_of(type->element) : ir::i64(1);
    linears.push_back({operand.variable, argument.where, ir::read(start),
                       cx.out().spill(ir::binary(Op::multiply, step, unit))});
  }
  add_privates(cx, clause, loop.last_privates);
}

void set_linears(Context& cx, const std::vector<Linear>& linears, ir::Loop& loop) {
  const ir::Assign* step = last_assignment(loop.step);
  for (const auto& [variable, where, start, stride] : linears) {
    if (step && step->variable == variable) continue;
    const ir::Expr number =
        loop.directive->collapse == 1 ? iteration_number(loop, cx.site(where, {})) : nullptr;
    if (!number) {
      throw Fault(Kind::loop_form, where,
                  "'linear' needs one loop that sets and steps an index, as 'for (i = 0; i < n; i++)' does; "
                  "compute '{}' in the loop instead",
                  variable->name);
    }
    const ir::Expr distance = ir::binary(Op::multiply, number, stride);
    const ir::Expr value =
        variable->scalar == Scalar::ptr
            ? ir::offset(start, distance)
            : ir::convert(variable->scalar, ir::binary(Op::add, as_number(start), distance));
    loop.body.emplace(loop.body.begin(), ir::Assign{variable, value}, where);
  }
}

void require_sharing_clauses(Context& cx, const Clauses& clauses, const ir::Block& body) {
  const auto named =
      variables_in(cx, clauses, fmt::format("{} shared map is_device_ptr detach", privatizing_clauses));
  UnnamedUses(cx).check(body, {named.begin(), named.end()});
}

std::vector<ir::Variable*> unnamed_variables(const Context& cx, const Clauses& clauses,
                                             const ir::Block& body) {
  const auto named = variables_in(cx, clauses, fmt::format("{} shared", privatizing_clauses));
  std::vector<ir::Variable*> variables = visible_variables(cx, body);
  std::erase_if(variables, [&](const ir::Variable* variable) {
    return variable->is_thread_local || variable->is_read_only || !is_complete(variable->type) ||
           std::ranges::count(named, variable) != 0 ||
           (variable->storage == ir::Storage::global && cx.scopes.find(variable->name)->is_library);
  });
  return variables;
}

void add_last_privates(Context& cx, const Clause& clause, ir::LoopDirective& loop) {
  const std::size_t first = loop.last_privates.size();
  add_privates(cx, clause, loop.last_privates);
  for (ir::Section& section : std::span(loop.last_privates).subspan(first))
    section.is_conditional = has_modifier(clause, "conditional");
}

void attach_directive(ir::Loop& loop, const std::shared_ptr<ir::LoopDirective>& directive) {
  if (loop.directive) std::ranges::copy(loop.directive->privates, std::back_inserter(directive->privates));
  loop.directive = directive;
}

OpenMpNest nest_within(const Context& cx, OpenMpNest outer, std::string_view construct,
                       const Clauses& clauses) {
  outer.constructs += fmt::format(" {}", construct);
  if (has_word(construct, "parallel") || has_word(construct, "teams") || has_word(construct, "target")) {
    outer.shared_scopes = cx.scopes.depth();
    outer.own.clear();
  }
  std::ranges::copy(variables_in(cx, clauses, privatizing_clauses), std::back_inserter(outer.own));
  const auto makes_copies = [](const Clause* clause) {
    return clause->name == "default" && clause->arguments.front().word.ends_with("private");
  };
  if (std::ranges::any_of(clauses, makes_copies)) outer.shared_scopes = 0;
  return outer;
}

ir::Block read_copyin(Context& cx, const Clause& clause) {
  ir::Block copies;
  for (const grammar::Argument& argument : clause.arguments) {
    const ir::Section section = read_section(cx, *argument.expr, Naming::privatized);
    ir::Variable* variable = section.variable;
    if (!variable->is_thread_local || !section.is_direct)
      throw Fault(Kind::directive, argument.where,
                  "'copyin' takes 'threadprivate' variables, and '{}' is not one", section.site.name);
    ir::Variable* source = cx.out().temporary(Scalar::ptr);
    cx.out().emit(ir::Assign{source, ir::address(variable)});
    const ir::Access access{.site = cx.site(argument.where, variable->name)};
    const ir::Stmt copy(
        ir::Copy{ir::address(variable), ir::read(source), bytes_of(variable->type), access, access},
        argument.where);
    copies.emplace_back(
        ir::If{ir::binary(Op::not_equal, ir::address(variable), ir::read(source)), {copy}, {}},
        argument.where);
  }
  return copies;
}

void check_hint(Context& cx, const Clause& clause, bool in_target) {
  const std::string_view name = clause.name;
  if (name == "allocate") return read_allocate_clause(cx, clause, in_target);
  if (name == "default") checked_word(clause, "shared none private firstprivate");
  if (name == "proc_bind") checked_word(clause, "primary master close spread");
  if (name == "bind") checked_word(clause, "teams parallel thread");
  if (name == "order") checked_word(clause, "concurrent");
  if (name == "simdlen" || name == "safelen") check_count(cx, clause, only_argument(clause));
  cx.out().capture([&] {
    if (name == "if") fixed_condition(cx, clause);
    if (name == "priority") fixed_integer(cx, clause, only_argument(clause));
    if (!has_word("shared aligned nontemporal affinity", name)) return;
    with_iterators(cx, clause, [&] {
      for (const grammar::Argument& argument : clause.arguments)
        read_section(cx, *argument.expr, Naming::privatized);
    });
  });
}

void keep_thread_variables_whole(ir::Block& block, std::unordered_set<const ir::Variable*> own) {
  ir::walk(block, [&](const ir::Stmt& stmt) {
    if (const auto* declaration = stmt.as<ir::Declare>()) own.insert(declaration->variable);
  });
  ir::edit(block, [&](ir::Stmt& stmt) {
    auto* loop = stmt.as<ir::Loop>();
    if (!loop || !loop->directive || loop->directive->mode == ir::LoopDirective::Mode::sequential) return;
    auto outer = own;
    for (const ir::Section& section : loop->directive->privates) outer.erase(section.variable);
    ir::walk(stmt, [&](const ir::Stmt& inner) {
      if (const auto* declaration = inner.as<ir::Declare>()) outer.erase(declaration->variable);
      if (const auto* nested = inner.as<ir::Loop>(); nested && !nested->init.empty())
        ir::for_each_target(nested->init.back(), [&](ir::Variable* index) { outer.erase(index); });
    });
    const auto is_own = [&](const ir::Variable* variable) { return outer.contains(variable); };
    // A pointer may lead to any variable that is in memory.
    if (std::ranges::none_of(outer, &ir::Variable::in_memory) &&
        std::ranges::none_of(changed_outer_variables(loop->body), is_own))
      return;
    auto in_order = std::make_shared<ir::LoopDirective>(*loop->directive);
    in_order->mode = ir::LoopDirective::Mode::sequential;
    in_order->levels = {};
    loop->directive = std::move(in_order);
  });
}

}  // namespace accsh::sema
