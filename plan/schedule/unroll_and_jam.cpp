#include "plan/schedule/unroll_and_jam.hpp"

#include <algorithm>
#include <utility>

#include "analysis/mod_ref.hpp"
#include "plan/bounds/gather_checks.hpp"
#include "plan/bounds/hoist_checks.hpp"

namespace accsh::plan {
namespace {

/// Emits each load that `expr` is sure to make as a statement of its own, and gives what is left.
Expr without_loads(const Expr& expr, Emitter& out) {
  std::vector<Expr> operands = expr->operands;
  const std::size_t certain = expr->op == Op::select ? 1 : operands.size();
  for (std::size_t k = 0; k < certain; ++k) operands[k] = without_loads(operands[k], out);
  const Expr rest = operands == expr->operands ? expr : ir::with_operands(*expr, std::move(operands));
  return rest->op == Op::load ? out.keep(rest) : rest;
}

/// Whether a statement leaves true that a store's address holds its value.
bool preserves(const Stmt& stmt, const ir::Store& store) {
  bool moves_address = false;
  ir::walk(stmt, [&](const Stmt& inner) {
    ir::for_each_target(inner, [&](const Variable* set) { moves_address |= mentions(store.address, set); });
  });
  return !moves_address && !has_side_effect(stmt);
}

bool is_in_memory(const ir::Node& node) { return node.op == Op::read && node.variable()->in_memory(); }

/// Splits each statement into its loads, its arithmetic and its store. What was just stored is not loaded
/// again, as the stores of other iterations will come between.
Block in_steps(const Block& body, ir::Arena& arena) {
  Block result;
  std::optional<ir::Store> stored;
  const auto forwarded = [&](const Expr& node) -> Expr {
    const bool is_same = node->op == Op::load && node->type == stored->value->type &&
                         !node->access().is_volatile && ir::same(node->operands[0], stored->address);
    return is_same ? stored->value : nullptr;
  };
  for (Stmt stmt : body) {
    Emitter out(arena, result, stmt.where);
    ir::for_each_operand(stmt, [&](Expr& operand) {
      operand = without_loads(stored ? ir::rewrite(operand, forwarded) : operand, out);
    });
    if (stored && !preserves(stmt, *stored)) stored.reset();
    if (auto* store = stmt.as<ir::Store>()) {
      store->value = out.keep(store->value);
      if (!can_fault(store->address) && !ir::any_node(store->address, is_in_memory)) stored = *store;
    }
    if (auto* loop = stmt.as<ir::For>()) loop->body = in_steps(loop->body, arena);
    out.append(std::move(stmt));
  }
  return result;
}

bool mentions_any(const Stmt& stmt, const std::vector<Variable*>& variables) {
  return std::ranges::any_of(variables, [&](const Variable* variable) { return mentions(stmt, variable); });
}

/// Whether several iterations may take turns at a statement: those of `shared` that it uses are partial
/// results.
bool only_accumulates(const Stmt& stmt, const std::vector<Variable*>& shared) {
  return std::ranges::all_of(shared, [&](const Variable* variable) {
    return variable->is_accumulator || !mentions(stmt, variable);
  });
}

/// One iteration's copy of a body. Unless `is_real` is null or holds, it must leave the accumulators alone.
struct Copy {
  Block code;
  Expr is_real;
};

/// Emits a statement of each copy in turn. From the first use of a shared variable to the last, though, one
/// iteration finishes before the next begins.
void emit_in_turn(std::vector<Copy> copies, const std::vector<Variable*>& shared, bool shares_checks,
                  Emitter& out) {
  const Block model = copies[0].code;
  const auto uses_shared = [&](const Stmt& stmt) { return mentions_any(stmt, shared); };
  const auto uses_end =
      static_cast<std::size_t>(model.rend() - std::find_if(model.rbegin(), model.rend(), uses_shared));
  for (std::size_t first = 0, end = 0; first < model.size(); first = end) {
    end = uses_shared(model[first]) ? uses_end : first + 1;
    if (const auto* loop = model[first].as<ir::For>();
        loop != nullptr && end == first + 1 && only_accumulates(model[first], shared)) {
      ir::For joined{loop->counter, loop->begin, loop->end, loop->step};
      std::vector<Copy> bodies;
      for (Copy& copy : copies) {
        ir::For& own = *copy.code[first].as<ir::For>();
        rename(own.body, {{own.counter, joined.counter}});
        bodies.push_back({std::move(own.body), copy.is_real});
      }
      Emitter inner = out.into(joined.body);
      emit_in_turn(std::move(bodies), shared, shares_checks, inner);
      out.emit(std::move(joined));
      continue;
    }
    if (shares_checks && !uses_shared(model[first])) {
      Block step;
      for (Copy& copy : copies) step.push_back(std::move(copy.code[first]));
      emit_with_one_check(std::move(step), out);
      continue;
    }
    for (Copy& copy : copies) {
      Block part;
      for (std::size_t k = first; k < end; ++k) part.push_back(std::move(copy.code[k]));
      if (copy.is_real && uses_shared(model[first])) {
        out.emit(ir::If{copy.is_real, std::move(part), {}});
      } else {
        out.append(std::move(part));
      }
    }
  }
}

struct Iteration {
  VariableMap counters;
  Expr is_real;
};

void emit_side_by_side(const Block& body, std::vector<Iteration> iterations, const Jamming& how,
                       Emitter& out) {
  const Block steps = in_steps(body, out.arena());
  std::vector<Copy> copies;
  copies.reserve(iterations.size());
  for (Iteration& each : iterations)
    copies.push_back({clone(steps, out.arena(), each.counters), each.is_real});
  emit_in_turn(std::move(copies), ModRef(body).assigned_outside(), how.shares_checks && iterations.size() > 1,
               out);
}

Expr iteration_at(const Axis& axis, std::int64_t k) {
  return add(axis.first, i64(k / axis.strip.run * axis.strip.distance + k % axis.strip.run));
}

Expr is_whole(const Axis& axis) {
  const Expr ends_inside = less(iteration_at(axis, axis.strip.iterations - 1), axis.end);
  return axis.strip.lead == 0 ? ends_inside : both(less_equal(i64(0), axis.first), ends_inside);
}

/// The rare turn that is not whole, or fails its test. It is compiled for size.
Block one_by_one(const Axis& axis, Block body, const Jamming& how, Emitter& at) {
  const Strip& strip = axis.strip;
  const auto loop = [&](Variable* counter, Expr begin, Expr end, std::int64_t step, Block inside) {
    return ir::For{.counter = counter,
                   .begin = std::move(begin),
                   .end = std::move(end),
                   .step = i64(step),
                   .body = std::move(inside),
                   .unroll = how.inner_unroll != 0 ? 1U : 0U};
  };
  const Expr end = minimum(axis.end, add(axis.first, i64(strip.iterations / strip.run * strip.distance)));
  if (strip.run == 1 && strip.lead == 0)
    return {{loop(axis.counter, axis.first, end, strip.distance, std::move(body)), at.where()}};

  Block result;
  Emitter out = at.into(result);
  Variable* run = out.declare(Scalar::i64);
  ir::For members = loop(axis.counter, maximum(ir::read(run), i64(0)),
                         minimum(axis.end, add(ir::read(run), i64(strip.run))), 1, std::move(body));
  out.emit(loop(run, axis.first, end, strip.distance, {{std::move(members), at.where()}}));
  return result;
}

/// A whole turn as a nest of loops that count from 0, over the runs and the members of each axis.
class TurnNest {
 public:
  TurnNest(const Block& body, const std::vector<Axis>& axes, Emitter& out) {
    Block* inner = &nest_;
    const auto add_loop = [&](std::int64_t count) {
      Variable* index = out.declare(Scalar::i64);
      out.into(*inner).emit(ir::For{index, i64(0), i64(count), i64(1)});
      inner = &inner->back().as<ir::For>()->body;
      indices_.emplace_back(index, count);
      return ir::read(index);
    };
    std::vector<Expr> values;
    values.reserve(axes.size());
    for (const Axis& axis : axes) {
      const Expr run = multiply(add_loop(axis.strip.iterations / axis.strip.run), i64(axis.strip.distance));
      values.push_back(add(add(axis.first, run), add_loop(axis.strip.run)));
    }
    VariableMap names;
    for (std::size_t d = 0; d < axes.size(); ++d)
      names[axes[d].counter] = out.into(*inner).variable(values[d]);
    out.into(*inner).append(clone(body, out.arena(), names));
  }

  ir::For& outermost() { return *nest_[0].as<ir::For>(); }

  Block& body() {
    Block* inner = &nest_;
    for (std::size_t d = 0; d < indices_.size(); ++d) inner = &inner->back().as<ir::For>()->body;
    return *inner;
  }

  std::vector<Iteration> iterations(Emitter& out) const {
    std::vector<Iteration> all(1);
    for (const auto& [index, count] : indices_) {
      std::vector<Iteration> longer;
      for (const Iteration& outer : all) {
        for (std::int64_t k = 0; k < count; ++k)
          longer.emplace_back(outer).counters[index] = out.variable(i64(k));
      }
      all = std::move(longer);
    }
    return all;
  }

 private:
  Block nest_;
  std::vector<std::pair<Variable*, std::int64_t>> indices_;
};

/// Whether iterations past the end may repeat the first one and drop what they compute.
bool can_be_repeated(const Block& body) {
  const std::vector<Variable*> shared = ModRef(body).assigned_outside();
  const auto uses_shared = [&](const Stmt& stmt) { return mentions_any(stmt, shared); };
  const auto first_use = std::ranges::find_if(body, uses_shared);
  return std::ranges::none_of(body, has_side_effect) &&
         std::all_of(first_use, body.end(),
                     [&](const Stmt& stmt) { return uses_shared(stmt) && !stmt.is<ir::For>(); });
}

void emit_repeating_first(const Block& body, const Axis& axis, const Jamming& how, Emitter& out) {
  std::vector<Iteration> iterations;
  iterations.reserve(static_cast<std::size_t>(axis.strip.iterations));
  for (std::int64_t k = 0; k < axis.strip.iterations; ++k) {
    const Expr own = iteration_at(axis, k);
    const Expr is_real = k > 0 ? out.keep(less(own, axis.end)) : nullptr;
    iterations.push_back(
        {{{axis.counter, out.variable(is_real ? ir::select(is_real, own, axis.first) : own)}}, is_real});
  }
  emit_side_by_side(body, std::move(iterations), how, out);
}

/// Whether the code is short, with the functions that it calls, and those have no loops.
bool is_short_with_callees(const Block& body) {
  constexpr std::uint64_t most_nodes = 400, math_nodes = 10;
  const CallGraph calls(body);
  std::vector<std::uint64_t> sizes(calls.nodes().size(), most_nodes + 1);
  std::vector<const CallGraph::Node*> order = calls.bottom_up();
  order.push_back(calls.nodes().data());
  for (const CallGraph::Node* node : order) {
    if (node->function != nullptr && ir::contains<ir::For, ir::Loop>(node->function->body)) return false;
    const Cost cost = cost_of(node->code);
    std::uint64_t size = cost.nodes + (math_nodes - 1) * cost.math;
    for (const CallGraph::Edge& edge : node->edges) size += sizes[edge.callee];
    sizes[static_cast<std::size_t>(node - calls.nodes().data())] = std::min(size, most_nodes + 1);
  }
  return sizes[0] <= most_nodes;
}

bool is_plain(const ir::For& outer) {
  const ModRef mod_ref(outer);
  const auto is_obstacle = [&](const Stmt& stmt) {
    if (const auto* declare = stmt.as<ir::Declare>()) return declare->variable->in_memory();
    if (const auto* loop = stmt.as<ir::For>()) return loop->test || !mod_ref.is_invariant(loop->end);
    if (stmt.is<ir::If>()) return ir::contains<ir::For>(stmt);
    return !stmt.is<ir::Assign, ir::Store, ir::Atomic, ir::Call>();
  };
  return !ir::any_stmt(outer.body, is_obstacle) && is_short_with_callees(outer.body) &&
         !mod_ref.has_calls_with_effects();
}

/// Unrolls short loops whole, so that neighbouring turns share their loads, and the innermost of the others
/// by `factor`. Gives how many copies of a statement there then are, or nothing if a loop is left.
std::optional<std::int64_t> unroll_loops(Block& code, std::int64_t most_copies, std::uint32_t factor) {
  std::optional<std::int64_t> copies = 1;
  for (Stmt& stmt : code) {
    auto* loop = stmt.as<ir::For>();
    if (loop == nullptr) continue;
    const auto inner = unroll_loops(loop->body, most_copies, factor);
    const std::int64_t count = std::max<std::int64_t>(ir::constant_of(loop->end).value_or(INT64_MAX), 1);
    if (inner && count <= most_copies / *inner) {
      loop->unroll = static_cast<std::uint32_t>(count);
      if (copies) copies = std::max(*copies, count * *inner);
    } else {
      loop->unroll = inner == 1 ? factor : 1;
      copies.reset();
    }
  }
  return copies;
}

}  // namespace

bool can_unroll_and_jam(const ir::For& loop) {
  return loop.schedule->is_parallel() && !loop.schedule->is_fallback && is_plain(loop);
}

std::vector<ir::For*> tileable_nest(ir::For& rows) {
  std::vector<ir::For*> nest{&rows};
  do {
    Block& body = nest.back()->body;
    if (body.empty() || !is_parallel_loop(body.back())) return {};
    nest.push_back(body.back().as<ir::For>());
  } while (nest.back()->schedule->joins_outer);
  const Schedule& last = *nest.back()->schedule;
  const bool is_nest = last.levels.gang && last.levels.vector && !last.is_fallback;
  return is_nest && is_plain(rows) ? nest : std::vector<ir::For*>{};
}

ir::For* tiled_inner_loop(ir::For& rows) {
  const std::vector<ir::For*> nest = tileable_nest(rows);
  return nest.size() == 2 ? nest[1] : nullptr;
}

bool has_uneven_count(const ir::For& loop, const Block& kernel) {
  return ir::any_stmt(kernel, [&](const Stmt& stmt) {
    const auto* outer = stmt.as<ir::For>();
    return outer != nullptr && !ModRef(*outer).is_invariant(loop.end);
  });
}

Axis axis_of(ir::For& loop, Strip strip, Emitter& out) {
  Variable* counter = std::exchange(loop.counter, out.declare(Scalar::i64));
  return {counter, ir::read(loop.counter), loop.end, strip};
}

void emit_turn(const Block& body, const std::vector<Axis>& axes, Jamming how, Emitter& out) {
  constexpr std::int64_t most_copies = 1024;
  if (how.is_often_short && axes.size() == 1 && axes[0].strip.lead == 0 && can_be_repeated(body))
    return emit_repeating_first(body, axes[0], how, out);

  TurnNest nest(body, axes, out);
  ir::If turn{how.tests_turn ? test_turn(nest.outermost(), out) : i32(1), {}, body};
  Emitter in_whole = out.into(turn.then);
  std::vector<Iteration> iterations = nest.iterations(in_whole);
  const auto copies = static_cast<std::int64_t>(iterations.size());
  emit_side_by_side(nest.body(), std::move(iterations), how, in_whole);
  if (how.is_always_whole) return out.append(std::move(turn.then));
  if (how.inner_unroll != 0) {
    unroll_loops(turn.then, most_copies / copies, how.inner_unroll);
    unroll_loops(turn.otherwise, 1, how.inner_unroll);
  }
  Expr has_iterations = i32(1);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (axis->strip.iterations == 1) {
      has_iterations = both(is_whole(*axis), has_iterations);
      turn.otherwise.emplace(turn.otherwise.begin(), ir::Assign{axis->counter, axis->first}, out.where());
    } else {
      turn.condition = both(is_whole(*axis), turn.condition);
      turn.otherwise = one_by_one(*axis, std::move(turn.otherwise), how, out);
    }
  }
  if (ir::constant_of(has_iterations)) return out.emit(std::move(turn));
  out.emit(ir::If{has_iterations, {{std::move(turn), out.where()}}, {}});
}

void take_one_by_one(ir::For& loop, Strip strip, Emitter& out) {
  const Axis axis = axis_of(loop, strip, out);
  loop.body = one_by_one(axis, std::move(loop.body), {.inner_unroll = 1}, out);
}

void unroll_and_jam(ir::For& loop, Strip strip, Jamming how, Emitter& out) {
  const Axis axis = axis_of(loop, strip, out);
  const Block body = std::exchange(loop.body, {});
  Emitter turn = out.into(loop.body);
  emit_turn(body, {axis}, how, turn);
}

void unroll_and_jam_tile(ir::For& rows, Strip down, Strip across, Emitter& out) {
  ir::For columns = std::move(*rows.body.back().as<ir::For>());
  rows.body.pop_back();
  Block body = std::exchange(rows.body, {});
  std::erase_if(body, [&](const Stmt& stmt) {
    return stmt.is<ir::Declare>() && stmt.as<ir::Declare>()->variable == columns.counter;
  });
  out.emit(ir::Declare{columns.counter});
  out.into(body).append(std::exchange(columns.body, {}));

  const std::vector axes{axis_of(rows, down, out), axis_of(columns, across, out)};
  Emitter turn = out.into(columns.body);
  emit_turn(body, axes, {}, turn);
  out.into(rows.body).emit(std::move(columns));
}

}  // namespace accsh::plan
