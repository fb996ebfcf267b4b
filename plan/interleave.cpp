#include "plan/interleave.hpp"

#include <algorithm>
#include <utility>

#include "plan/effects.hpp"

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

/// Splits each statement into its loads, its arithmetic and its store.
Block in_steps(const Block& body, ir::Arena& arena) {
  Block result;
  for (Stmt stmt : body) {
    Emitter out(arena, result, stmt.where);
    ir::for_each_operand(stmt, [&](Expr& operand) { operand = without_loads(operand, out); });
    if (auto* store = stmt.as<ir::Store>()) store->value = out.keep(store->value);
    if (auto* loop = stmt.as<ir::For>()) loop->body = in_steps(loop->body, arena);
    out.append(std::move(stmt));
  }
  return result;
}

bool mentions_any(const Stmt& stmt, const std::vector<Variable*>& variables) {
  return std::ranges::any_of(variables, [&](const Variable* variable) { return mentions(stmt, variable); });
}

/// One iteration's copy of a body. Unless `is_real` is null or holds, it must leave the accumulators alone.
struct Copy {
  Block code;
  Expr is_real;
};

/// Emits a statement of each copy in turn. From the first use of a shared variable to the last, though, one
/// iteration finishes before the next begins.
void emit_in_turn(std::vector<Copy> copies, const std::vector<Variable*>& shared, Emitter& out) {
  const Block model = copies[0].code;
  const auto uses_shared = [&](const Stmt& stmt) { return mentions_any(stmt, shared); };
  const auto uses_end =
      static_cast<std::size_t>(model.rend() - std::find_if(model.rbegin(), model.rend(), uses_shared));
  for (std::size_t first = 0, end = 0; first < model.size(); first = end) {
    end = uses_shared(model[first]) ? uses_end : first + 1;
    if (const auto* loop = model[first].as<ir::For>(); loop != nullptr && end == first + 1) {
      ir::For joined{loop->counter, loop->begin, loop->end, loop->step};
      std::vector<Copy> bodies;
      for (Copy& copy : copies) {
        ir::For& own = *copy.code[first].as<ir::For>();
        rename(own.body, {{own.counter, joined.counter}});
        bodies.push_back({std::move(own.body), copy.is_real});
      }
      Emitter inner = out.into(joined.body);
      emit_in_turn(std::move(bodies), shared, inner);
      out.emit(std::move(joined));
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

void emit_side_by_side(const Block& body, std::vector<Iteration> iterations, Emitter& out) {
  const Block steps = in_steps(body, out.arena());
  std::vector<Copy> copies;
  copies.reserve(iterations.size());
  for (Iteration& each : iterations)
    copies.push_back({clone(steps, out.arena(), each.counters), each.is_real});
  emit_in_turn(std::move(copies), Effects(body).assigned_outside(), out);
}

/// A loop whose counter has become the first of a strip.
struct Turn {
  Turn(ir::For& loop, Strip shape, Emitter& out)
      : counter(std::exchange(loop.counter, out.declare(Scalar::i64))),
        first(ir::read(loop.counter)),
        end(loop.end),
        strip(shape) {}

  [[nodiscard]] Expr at(std::int64_t k) const { return add(first, i64(k * strip.distance)); }
  [[nodiscard]] Expr is_whole() const { return less(at(strip.iterations - 1), end); }

  [[nodiscard]] Block one_by_one(Block body, Location where) const {
    return {
        {ir::For{counter, first, minimum(end, at(strip.iterations)), i64(strip.distance), std::move(body)},
         where}};
  }

  Variable* counter;
  Expr first, end;
  Strip strip;
};

/// Whether iterations past the end may repeat the last one and drop what they compute.
bool can_be_repeated(const Block& body) {
  const std::vector<Variable*> shared = Effects(body).assigned_outside();
  const auto uses_shared = [&](const Stmt& stmt) { return mentions_any(stmt, shared); };
  const auto first_use = std::ranges::find_if(body, uses_shared);
  return std::ranges::none_of(body, has_side_effect) && std::all_of(first_use, body.end(), uses_shared);
}

bool is_plain(const Block& body, const Effects& effects, int most_nodes) {
  int nodes = 0;
  ir::walk_nodes(body, [&](const ir::Node& node) { nodes += node.op == Op::math ? 10 : 1; });
  return nodes <= most_nodes && !ir::any_stmt(body, [&](const Stmt& stmt) {
           if (const auto* declare = stmt.as<ir::Declare>()) return declare->variable->in_memory();
           if (const auto* loop = stmt.as<ir::For>()) return !effects.is_invariant(loop->end);
           if (stmt.is<ir::If>()) return ir::contains<ir::For>(stmt);
           return !stmt.is<ir::Assign, ir::Store, ir::Atomic>();
         });
}

/// Lets the loads of later turns start before the arithmetic of this one ends.
void unroll_inner_loops(Block& tile, std::int64_t factor, ir::Arena& arena) {
  expand(tile, arena, [&](Stmt& stmt, Emitter& out) {
    auto* loop = stmt.as<ir::For>();
    if (loop == nullptr || ir::contains<ir::For>(loop->body)) return out.append(std::move(stmt));
    const Expr whole = out.keep(multiply(divide(loop->end, i64(factor)), i64(factor)));
    ir::For unrolled{out.declare(Scalar::i64), i64(0), whole, i64(factor)};
    Emitter body = out.into(unrolled.body);
    for (std::int64_t k = 0; k < factor; ++k) {
      VariableMap names{{loop->counter, body.variable(add(ir::read(unrolled.counter), i64(k)))}};
      body.append(clone(loop->body, arena, names));
    }
    out.emit(std::move(unrolled));
    loop->begin = whole;
    out.append(std::move(stmt));
  });
}

}  // namespace

bool can_interleave(const ir::For& loop) {
  constexpr int most_nodes = 400;
  return loop.schedule->is_parallel() && !loop.schedule->is_fallback &&
         is_plain(loop.body, Effects(loop), most_nodes);
}

ir::For* tiled_inner_loop(ir::For& rows) {
  constexpr int most_nodes = 250;
  const Schedule* inner = rows.body.empty() ? nullptr : schedule_of(rows.body.back());
  const bool is_nest = inner != nullptr && inner->levels.gang && inner->levels.vector && !inner->is_fallback;
  return is_nest && is_plain(rows.body, Effects(rows), most_nodes) ? rows.body.back().as<ir::For>() : nullptr;
}

bool has_uneven_count(const ir::For& loop, const Block& kernel) {
  return ir::any_stmt(kernel, [&](const Stmt& stmt) {
    const auto* outer = stmt.as<ir::For>();
    return outer != nullptr && !Effects(*outer).is_invariant(loop.end);
  });
}

void interleave(ir::For& loop, Strip strip, bool is_often_short, Emitter& out) {
  const Turn turn(loop, strip, out);
  const Block body = std::exchange(loop.body, {});
  const bool repeats_last = is_often_short && can_be_repeated(body);
  Block whole;
  Emitter in_whole = out.into(whole);
  std::vector<Iteration> iterations;
  iterations.reserve(static_cast<std::size_t>(strip.iterations));
  for (std::int64_t k = 0; k < strip.iterations; ++k) {
    const Expr is_real = repeats_last && k > 0 ? in_whole.keep(less(turn.at(k), turn.end)) : nullptr;
    const Expr value = is_real ? ir::select(is_real, turn.at(k), turn.first) : turn.at(k);
    iterations.push_back({{{turn.counter, in_whole.variable(value)}}, is_real});
  }
  emit_side_by_side(body, std::move(iterations), in_whole);
  if (repeats_last) {
    loop.body = std::move(whole);
  } else {
    out.into(loop.body).emit(ir::If{turn.is_whole(), std::move(whole), turn.one_by_one(body, out.where())});
  }
}

void interleave_tile(ir::For& rows, Strip down, Strip across, Emitter& out) {
  ir::For columns = std::move(*rows.body.back().as<ir::For>());
  rows.body.pop_back();
  Block body = std::exchange(rows.body, {});
  std::erase_if(body, [&](const Stmt& stmt) {
    return stmt.is<ir::Declare>() && stmt.as<ir::Declare>()->variable == columns.counter;
  });
  out.emit(ir::Declare{columns.counter});
  out.into(body).append(std::exchange(columns.body, {}));

  const Turn row(rows, down, out);
  const Turn column(columns, across, out);
  Block whole;
  Emitter in_whole = out.into(whole);
  std::vector<Iteration> iterations;
  for (std::int64_t r = 0; r < down.iterations; ++r) {
    Variable* own_row = in_whole.variable(row.at(r));
    for (std::int64_t c = 0; c < across.iterations; ++c) {
      iterations.push_back({{{row.counter, own_row}, {column.counter, in_whole.variable(column.at(c))}}});
    }
  }
  emit_side_by_side(body, std::move(iterations), in_whole);
  const bool is_for_gpu = across.distance > 1;
  if (is_for_gpu) unroll_inner_loops(whole, 4, out.arena());
  out.into(columns.body)
      .emit(ir::If{both(row.is_whole(), column.is_whole()), std::move(whole),
                   row.one_by_one(column.one_by_one(std::move(body), out.where()), out.where())});
  out.into(rows.body).emit(std::move(columns));
}

}  // namespace accsh::plan
