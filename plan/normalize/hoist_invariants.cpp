#include "plan/normalize/hoist_invariants.hpp"

#include "analysis/jumps.hpp"
#include "analysis/mod_ref.hpp"
#include "plan/kernel.hpp"

namespace accsh::plan {
namespace {

/// Takes from a loop's body the assignments that can stand before it, with their declarations.
Block take_invariants(ir::For& loop, const PointsTo& points_to) {
  const ModRef mod_ref(loop, &points_to);
  // The bounds of collapsed loops are evaluated once by definition, loads and all.
  const Schedule* last = loop.body.empty() ? nullptr : schedule_of(loop.body.back());
  const bool is_collapse = last != nullptr && last->is_collapsed && last->is_parallel();
  // Nor can those of an inner parallel loop change, if every iteration of an independent one begins by
  // loading them.
  const auto is_promise = [](const Schedule* schedule) {
    return schedule != nullptr && schedule->is_parallel() && schedule->is_marked &&
           !schedule->directive.is_openmp;
  };
  const bool is_read_by_all = is_promise(last) && is_promise(loop.schedule.get()) && !has_exit(loop.body) &&
                              std::none_of(loop.body.begin(), loop.body.end() - 1, has_side_effect);
  VariableSet here, moved;
  const auto varies = [&](const ir::Node& node) {
    // Whether a scalar can be private depends on where its address is taken.
    if (node.op == Op::address && node.variable()->scalar != Scalar::none) return true;
    // Inside the loop such a pointer will lead to a partial result, and before it to the original.
    if (names_variable(node) && loop.schedule && names(loop.schedule->directive.reductions, node.variable()))
      return true;
    return !(node.op == Op::read && moved.contains(node.variable())) && !mod_ref.is_stable(node);
  };
  const auto is_promised = [&](const ir::Assign& assign) {
    return (is_collapse || is_read_by_all) && assign.variable->is_loop_bound &&
           !ir::any_node(assign.value, [&](const ir::Node& node) {
             return names_variable(node) && !moved.contains(node.variable()) &&
                    (mod_ref.declares(node.variable()) || mod_ref.assignments(node.variable()) != 0);
           });
  };
  for (const Stmt& stmt : loop.body) {
    if (const auto* declare = stmt.as<ir::Declare>()) here.insert(declare->variable);
    const auto* assign = stmt.as<ir::Assign>();
    if (assign == nullptr || !here.contains(assign->variable) || assign->variable->in_memory() ||
        mod_ref.assignments(assign->variable) != 1)
      continue;
    if (is_promised(*assign) || (!can_fault(assign->value) && !ir::any_node(assign->value, varies)))
      moved.insert(assign->variable);
  }

  Block before, rest;
  for (Stmt& stmt : loop.body) {
    const auto* declare = stmt.as<ir::Declare>();
    auto* assign = stmt.as<ir::Assign>();
    const bool moves =
        (declare && moved.contains(declare->variable)) || (assign && moved.contains(assign->variable));
    if (moves && assign != nullptr && can_fault(assign->value))
      assign->value = ir::select(less(i64(0), loop.end), assign->value, ir::number(assign->value->type, 0));
    (moves ? before : rest).push_back(std::move(stmt));
  }
  loop.body = std::move(rest);
  return before;
}

}  // namespace

void hoist_invariants(Block& block, const PointsTo& points_to, ir::Arena& arena) {
  expand(block, arena, [&](Stmt& stmt, Emitter& out) {
    if (auto* loop = stmt.as<ir::For>()) out.append(take_invariants(*loop, points_to));
    out.append(std::move(stmt));
  });
}

}  // namespace accsh::plan
