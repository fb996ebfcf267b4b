#include "plan/tight_nest.hpp"

#include <algorithm>

#include "plan/locality.hpp"

namespace accsh::plan {
namespace {

bool only_computes(const Stmt& stmt) {
  if (const auto* declare = stmt.as<ir::Declare>()) return !declare->variable->in_memory();
  return !has_side_effect(stmt) &&
         !ir::contains<ir::For, ir::Goto, ir::Switch, ir::Label, ir::Continue>(stmt);
}

}  // namespace

ir::For* tight_inner_loop(ir::For& outer) {
  if (outer.body.empty() || !is_parallel_loop(outer.body.back())) return nullptr;
  ir::For& inner = *outer.body.back().as<ir::For>();
  const Schedule& schedule = *inner.schedule;
  const Effects effects(outer);
  if (schedule.call_depth != outer.schedule->call_depth || !effects.is_invariant(inner.end)) return nullptr;

  const auto& reductions = outer.schedule->directive.reductions;
  const auto is_reduced_outside = [&](const ir::Reduction& own) {
    return std::ranges::any_of(reductions, [&](const ir::Reduction& other) {
      return other.op == own.op && other.section.variable == own.section.variable;
    });
  };
  const auto is_declared_between = [&](Variable* variable) { return effects.declares(variable); };
  if (!std::ranges::all_of(schedule.directive.reductions, is_reduced_outside) ||
      std::ranges::any_of(schedule.carried, is_declared_between)) {
    return nullptr;
  }
  const Block between(outer.body.begin(), outer.body.end() - 1);
  bool reads_changed_memory = false;
  ir::walk_nodes(between, [&](const ir::Node& node) {
    const bool is_memory = node.op == Op::load || (node.op == Op::read && node.variable()->in_memory());
    reads_changed_memory = reads_changed_memory || (is_memory && !effects.is_stable(node));
  });
  const bool is_tight =
      std::ranges::all_of(between, only_computes) && Effects(between).assigned_outside().empty();
  return is_tight && !reads_changed_memory ? &inner : nullptr;
}

ir::For* sole_loop(Block& kernel) {
  const auto loop = std::ranges::find_if(kernel, is_parallel_loop);
  const bool is_sole =
      loop != kernel.end() && std::all_of(kernel.begin(), loop, only_computes) &&
      std::all_of(loop + 1, kernel.end(), [](const Stmt& stmt) { return stmt.is<ir::Declare>(); });
  return is_sole ? loop->as<ir::For>() : nullptr;
}

bool can_share_gang(const Region& region, const ir::For& loop) {
  const VariableSet in_kernel = declared(region.body);
  const Effects effects(loop);
  const auto is_reduced = [&](const Variable* variable) {
    return std::ranges::any_of(loop.schedule->directive.reductions,
                               [&](const ir::Reduction& each) { return each.section.variable == variable; });
  };
  // A pointer may lead to any of the gang's arrays, so one that is declared outside is enough.
  const auto is_gang_memory = [&](Variable* variable) {
    return variable->in_memory() && !effects.declares(variable) && !is_reduced(variable);
  };
  const auto is_gang_scalar = [&](Variable* variable) {
    return in_kernel.contains(variable) || !region.outlives(variable);
  };
  const auto may_be_set_by_address = [&](Variable* variable) {
    return variable->scalar != Scalar::none && !variable->is_read_only && effects.takes_address(variable) &&
           is_gang_memory(variable) && is_gang_scalar(variable);
  };
  return std::ranges::none_of(in_kernel, is_gang_memory) &&
         std::ranges::none_of(mentioned(loop.body), may_be_set_by_address) &&
         std::ranges::none_of(loop.schedule->carried, is_gang_scalar);
}

void put_unit_stride_last(Block& kernel, const std::vector<ir::For*>& nest) {
  const std::vector<NestAccess> accesses = Nest(*nest.front()).accesses();
  ir::For* last = nest.back();
  ir::For* best = last;
  for (ir::For* loop : nest) {
    if (cost_of_walk(accesses, loop->counter) < cost_of_walk(accesses, best->counter)) best = loop;
  }
  if (best == last) return;

  std::swap(best->counter, last->counter);
  std::swap(best->end, last->end);
  std::swap(best->schedule->index, last->schedule->index);
  std::swap(best->schedule->directive.where, last->schedule->directive.where);

  // What stood between the loops may use any counter, so it sinks to the bottom.
  Block counters;
  Block sunk;
  for (std::size_t d = 0; d + 1 < nest.size(); ++d) {
    for (auto stmt = nest[d]->body.begin(); stmt + 1 != nest[d]->body.end(); ++stmt) {
      const auto* declare = stmt->as<ir::Declare>();
      const bool is_counter =
          declare != nullptr && std::ranges::count(nest, declare->variable, &ir::For::counter) != 0;
      (is_counter ? counters : sunk).push_back(std::move(*stmt));
    }
  }
  last->body.insert(last->body.begin(), sunk.begin(), sunk.end());
  for (std::size_t d = nest.size() - 1; d-- > 0;)
    nest[d]->body.erase(nest[d]->body.begin(), nest[d]->body.end() - 1);
  kernel.insert(kernel.begin(), counters.begin(), counters.end());
}

void flatten_joined_loops(Block& block, ir::Arena& arena) {
  expand(block, arena, [](Stmt& stmt, Emitter& out) {
    auto* outer = stmt.as<ir::For>();
    const Schedule* last =
        outer != nullptr && !outer->body.empty() ? schedule_of(outer->body.back()) : nullptr;
    if (last == nullptr || !last->joins_outer) return out.append(std::move(stmt));

    ir::For inner = std::move(*outer->body.back().as<ir::For>());
    outer->body.pop_back();
    // A range test may stand for these counts, so their product must not wrap.
    const Expr width = maximum(inner.end, i64(1));
    const Expr height = minimum(outer->end, divide(i64(INT64_MAX / 4), width));
    const Expr count = multiply(height, inner.end);
    out.repeat(
        count,
        [&](Emitter& body, const Expr& index) {
          const auto as_unsigned = [](const Expr& value) { return ir::convert(Scalar::u64, value); };
          Variable* row = body.variable(wide(divide(as_unsigned(index), as_unsigned(width))));
          Variable* column = body.variable(subtract(index, multiply(ir::read(row), width)));
          for (Block* part : {&outer->body, &inner.body}) {
            std::erase_if(*part, [&](const Stmt& each) {
              return each.is<ir::Declare>() && each.as<ir::Declare>()->variable == inner.counter;
            });
            rename(*part, {{outer->counter, row}, {inner.counter, column}});
            body.append(std::move(*part));
          }
        },
        outer->schedule);
  });
}

}  // namespace accsh::plan
