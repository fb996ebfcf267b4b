#include "ir/cycles.hpp"

#include <algorithm>

#include "ir/program.hpp"
#include "ir/walk.hpp"

namespace accsh::ir {

// The labels of a `Switch` all come after it.
std::set<std::uint32_t> repeating_labels(const Block& code) {
  std::set<std::uint32_t> passed;
  std::set<std::uint32_t> repeating;
  walk(code, [&](const Stmt& stmt) {
    if (const auto* label = stmt.as<Label>()) passed.insert(label->number);
    const auto* jump = stmt.as<Goto>();
    if (jump != nullptr && passed.contains(jump->label)) repeating.insert(jump->label);
  });
  return repeating;
}

Variable* stepped_variable(const Loop& loop) {
  const auto* step = loop.step.empty() ? nullptr : loop.step.back().as<Assign>();
  return step != nullptr ? step->variable : nullptr;
}

bool may_spin(const Loop& loop) {
  const auto reads = [](const Expr& expr, const Variable* variable) {
    return any_node(expr,
                    [&](const Node& node) { return node.op == Op::read && node.variable() == variable; });
  };
  const auto steps = [&](const Stmt& stmt) {
    const auto* assign = stmt.as<Assign>();
    if (assign == nullptr || assign->value->operands.empty()) return false;
    const Variable* counter = assign->variable;
    const Expr& start = assign->value->operands.front();
    // In `while (n--)`, both the test and the step read a copy of the value before.
    if (start->op == Op::read && start->variable()->name.empty()) counter = start->variable();
    return reads(assign->value, counter) && reads(loop.condition, counter);
  };
  if (loop.condition->op == Op::constant) return loop.condition->integer() != 0;
  return std::ranges::none_of(loop.step, steps) && std::ranges::none_of(loop.test, steps) &&
         std::ranges::none_of(loop.body, steps);
}

}  // namespace accsh::ir
