#include "analysis/cost.hpp"

#include <algorithm>

namespace accsh::analysis {
namespace {

void count_nodes(const Expr& expr, Cost& cost) {
  ir::walk_nodes(expr, [&](const ir::Node& node) {
    ++cost.nodes;
    if (node.op == Op::load) {
      ++cost.accesses;
    } else if (node.op == Op::math || node.op == Op::divide) {
      ++(node.op == Op::math ? cost.math : cost.divisions);
    } else if (is_float(node.type) && !node.operands.empty()) {
      ++cost.arithmetic;
    }
  });
}

void count_own(const Stmt& stmt, Cost& cost) {
  cost.accesses += stmt.is<ir::Store, ir::Atomic>() ? 1 : 0;
  ir::for_each_operand(stmt, [&](const Expr& operand) { count_nodes(operand, cost); });
}

Work sum_of(Work a, Work b, const WorkModel& model) {
  return {std::min(a.amount + b.amount, model.most),
          a.is_bounded && b.is_bounded && a.amount + b.amount <= model.most};
}

Work work_of_statement(const Stmt& stmt, const WorkModel& model) {
  if (const auto* loop = stmt.as<ir::Loop>())
    return sum_of(work_of(loop->init, model), repeated(work_of_turn(*loop, model), model.trips(stmt), model),
                  model);
  Cost cost;
  count_own(stmt, cost);
  Work work = sum_of({model.weigh(cost)}, model.extra(stmt), model);
  if (const auto* loop = stmt.as<ir::For>())
    return sum_of(work, repeated(work_of_turn(*loop, model), model.trips(stmt), model), model);
  ir::for_each_block(stmt, [&](const Block& inner) { work = sum_of(work, work_of(inner, model), model); });
  return work;
}

}  // namespace

Cost cost_of(std::span<const Stmt> code) {
  Cost cost;
  ir::walk(code, [&](const Stmt& stmt) { count_own(stmt, cost); });
  return cost;
}

Work work_of(std::span<const Stmt> code, const WorkModel& model) {
  Work work;
  for (const Stmt& stmt : code) work = sum_of(work, work_of_statement(stmt, model), model);
  return work;
}

Work work_of_turn(const ir::Loop& loop, const WorkModel& model) {
  Cost cost;
  count_nodes(loop.condition, cost);
  Work work{1 + model.weigh(cost)};
  for (const Block* part : {&loop.test, &loop.body, &loop.step})
    work = sum_of(work, work_of(*part, model), model);
  return work;
}

Work work_of_turn(const ir::For& loop, const WorkModel& model) {
  return sum_of({1}, work_of(loop.body, model), model);
}

Work repeated(Work turn, std::optional<std::uint64_t> trips, const WorkModel& model) {
  if (!trips) return {1, false};
  return sum_of({}, {std::min(*trips, model.most + 1) * turn.amount, turn.is_bounded}, model);
}

std::optional<std::uint64_t> constant_trips(const Stmt& stmt) {
  if (const auto* loop = stmt.as<ir::For>()) return constant_trips(*loop);
  return ir::constant_of(stmt.as<ir::Loop>()->condition) == 0 ? std::optional<std::uint64_t>(1)
                                                              : std::nullopt;
}

std::optional<std::uint64_t> constant_trips(const ir::For& loop) {
  const auto begin = ir::constant_of(loop.begin), end = ir::constant_of(loop.end),
             step = ir::constant_of(loop.step);
  if (!begin || !end || !step) return std::nullopt;
  if (*end <= *begin) return 0;
  return (static_cast<std::uint64_t>(*end) - static_cast<std::uint64_t>(*begin) - 1) /
             static_cast<std::uint64_t>(*step) +
         1;
}

}  // namespace accsh::analysis
