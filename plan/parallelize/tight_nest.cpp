#include "plan/parallelize/tight_nest.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "analysis/locality.hpp"

namespace accsh::plan {
namespace {

bool only_computes(const Stmt& stmt) {
  if (const auto* declare = stmt.as<ir::Declare>()) return !declare->variable->in_memory();
  return !has_side_effect(stmt) &&
         !ir::contains<ir::For, ir::Goto, ir::Switch, ir::Label, ir::Continue>(stmt);
}

/// Whether code outside the parallel loops may give each gang a value of its own, and so memory of its own.
bool may_tell_gangs_apart(const Block& code) {
  const auto gives_own_value = [](const Stmt& stmt) {
    return stmt.is<ir::Atomic>() || effects_of(stmt).result == StatementEffects::Result::heap;
  };
  return std::ranges::any_of(code, [&](const Stmt& stmt) {
    if (is_parallel_loop(stmt)) return false;
    bool is_found =
        stmt.is<ir::Call, ir::Atomic>() && !CallGraph({&stmt, 1}).path_to(gives_own_value).empty();
    ir::for_each_block(stmt, [&](const Block& inner) { is_found = is_found || may_tell_gangs_apart(inner); });
    return is_found;
  });
}

}  // namespace

ir::For* tight_inner_loop(ir::For& outer) {
  if (outer.body.empty() || !is_parallel_loop(outer.body.back())) return nullptr;
  ir::For& inner = *outer.body.back().as<ir::For>();
  const Schedule& schedule = *inner.schedule;
  const ModRef effects(outer);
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
  const std::span<const Stmt> between(outer.body.data(), outer.body.size() - 1);
  const ModRef of_between(between, &effects.points_to());
  const bool is_tight = std::ranges::all_of(between, only_computes) && of_between.assigned_outside().empty();
  return is_tight && !ModRef(outer.body.back(), &effects.points_to()).may_change_inputs_of(of_between)
             ? &inner
             : nullptr;
}

ir::For* sole_loop(Region& region) {
  Block& kernel = region.body;
  const auto loop = std::ranges::find_if(kernel, is_parallel_loop);
  const bool is_sole =
      loop != kernel.end() && std::all_of(kernel.begin(), loop, only_computes) &&
      std::all_of(loop + 1, kernel.end(), [](const Stmt& stmt) { return stmt.is<ir::Declare>(); });
  if (!is_sole) return nullptr;
  // Where the number of gangs is open, the program must expect one to begin the loop before another begins at
  // all.
  if (region.directive.has_teams && !region.directive.gangs[0]) return loop->as<ir::For>();

  const PointsTo points_to = region.points_to(kernel);
  const ModRef of_loop(*loop, &points_to);
  const VariableSet locals = declared(kernel);
  const bool is_ordered = std::any_of(kernel.begin(), loop, [&](const Stmt& stmt) {
    if (stmt.is<ir::Declare>() || (stmt.is<ir::Assign>() && stmt.as<ir::Assign>()->variable->is_loop_bound))
      return false;
    const ModRef before(stmt, &points_to);
    const auto is_shared = [&](Variable* scalar) {
      return !locals.contains(scalar) && region.outlives(scalar);
    };
    return of_loop.may_change_inputs_of(before) || std::ranges::any_of(before.assigned_outside(), is_shared);
  });
  return is_ordered ? nullptr : loop->as<ir::For>();
}

bool can_share_gang(const Region& region, const ir::For& loop) {
  if (region.knows_teams) return false;
  const VariableSet in_kernel = declared(region.body);
  const ModRef effects(loop);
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
  return std::ranges::none_of(in_kernel, is_gang_memory) && !may_tell_gangs_apart(region.body) &&
         std::ranges::none_of(mentioned(loop.body), may_be_set_by_address) &&
         std::ranges::none_of(loop.schedule->carried, is_gang_scalar);
}

void put_unit_stride_last(Block& kernel, const std::vector<ir::For*>& nest) {
  const std::vector<NestAccess> accesses = Nest(*nest.front(), Nest::Trust::guesses).accesses();
  ir::For* last = nest.back();
  ir::For* best = last;
  for (ir::For* loop : nest) {
    if (memory_cost(accesses, loop->counter) < memory_cost(accesses, best->counter)) best = loop;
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
