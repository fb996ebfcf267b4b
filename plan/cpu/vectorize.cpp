#include "plan/cpu/vectorize.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "analysis/locality.hpp"
#include "plan/bounds/hoist_checks.hpp"
#include "plan/cpu/nan_flags.hpp"
#include "plan/schedule/peel.hpp"
#include "plan/schedule/unroll_and_jam.hpp"

namespace accsh::plan {
namespace {

/// A loop of no more iterations than this is too short to fill lanes, or to repay a test.
constexpr std::int64_t short_loop = 8;

/// A larger body is not copied: that would cost more in compilation than its checks do.
constexpr std::uint64_t most_nodes = 1200;

bool is_short(const ir::For& loop) { return ir::constant_of(loop.end).value_or(INT64_MAX) <= short_loop; }

bool has_checks(const Block& body) {
  bool is_found = ir::any_stmt(body, [](const Stmt& stmt) {
    const auto* store = stmt.as<ir::Store>();
    return store != nullptr && store->access.is_checked;
  });
  ir::walk_nodes(body,
                 [&](const ir::Node& node) { is_found |= node.op == Op::load && node.access().is_checked; });
  return is_found;
}

bool is_tiled(const Stmt& stmt) {
  const auto* loop = stmt.as<ir::For>();
  return loop != nullptr && ir::constant_of(loop->step) != 1;
}

bool can_use_simd(const ir::For& loop) {
  return loop.schedule->carried.empty() &&
         !ir::contains<ir::Call, ir::Atomic, ir::Fence, ir::For, ir::Loop>(loop.body);
}

/// LLVM unrolls the short ones.
bool is_long_loop(const Stmt& stmt) { return stmt.is<ir::For>() && !is_short(*stmt.as<ir::For>()); }

/// Whether no loop inside is a better one for the lanes.
bool takes_lanes(ir::For& loop) {
  const ModRef effects(loop);
  return !ir::any_stmt(loop.body, [&](const Stmt& stmt) {
    if (!is_long_loop(stmt)) return false;
    const ir::For& inner = *stmt.as<ir::For>();
    const Locality walks = compare_locality(loop, inner);
    if (walks.favours_outer() && walks.steps_with_outer) return false;
    // A window whose indices are clamped shows no walk at all until the edges are gone.
    return is_parallel_loop(stmt) || !effects.is_invariant(inner.end) || walks.inner_cost < walks.outer_cost;
  });
}

/// `body`, which is written for the counter of `loop`, as a loop that counts from 0 over a part of its range.
ir::For part_of(const ir::For& loop, Block body, const Expr& begin, const Expr& end, Emitter& out) {
  const Expr first = out.keep(begin);
  ir::For part = loop;
  part.counter = out.declare(Scalar::i64);
  part.begin = i64(0);
  part.end = out.keep(subtract(end, first));
  part.schedule = std::make_shared<Schedule>(*loop.schedule);
  part.body.clear();
  Emitter inner = out.into(part.body);
  rename(body, {{loop.counter, inner.variable(add(first, ir::read(part.counter)))}});
  inner.append(std::move(body));
  return part;
}

/// How many iterations of a parallel loop should run side by side, and then how many of those left over.
std::vector<std::int64_t> strips_for(ir::For& loop) {
  constexpr std::int64_t vector_bytes = 32, line_bytes = 64;
  if (!can_unroll_and_jam(loop) || ir::contains<ir::If, ir::Atomic>(loop.body)) return {};
  // A reduction that has checks stays scalar, but need not be one chain of additions.
  if (!ir::any_stmt(loop.body, is_long_loop))
    return has_checks(loop.body) && !ModRef(loop).assigned_outside().empty() ? std::vector<std::int64_t>{4}
                                                                             : std::vector<std::int64_t>{};

  std::int64_t size = 0;
  bool reuses = false;
  for (const NestAccess& access : Nest(loop, Nest::Trust::guesses).accesses()) {
    const auto moves_it = [&](const NestLevel& inner) {
      return stride_of(access, inner.counter) != Stride::uniform;
    };
    if (stride_of(access, loop.counter) != Stride::unit ||
        std::ranges::none_of(std::span(access.levels).subspan(1), moves_it))
      continue;
    size = std::max({size, access.size.value_or(0), std::int64_t{4}});
    reuses = reuses || stride_of(access, access.levels.back().counter) != Stride::strided;
  }
  if (size == 0 || size > 8) return {};
  // Down columns, memory sets the pace. A sliding window needs vectors enough to hide an addition's latency.
  if (!reuses) return {line_bytes / size};
  return {4 * vector_bytes / size, vector_bytes / size};
}

class Shaper {
 public:
  Shaper(bool may_jam, std::uint32_t& label_count, ir::Arena& arena)
      : may_jam_(may_jam), label_count_(label_count), arena_(arena) {}

  /// `around` is of the outermost loop around the code, if there is one.
  void block(Block& code, const ModRef* around) {
    Block result;
    for (Stmt& stmt : code) {
      Emitter out(arena_, result, stmt.where);
      auto* loop = stmt.as<ir::For>();
      if (loop == nullptr) {
        ir::for_each_block(stmt, [&](Block& inner) { block(inner, around); });
      } else if (loop->schedule && !loop->schedule->is_fallback && !is_tiled(stmt)) {
        const std::optional<ModRef> own = around == nullptr ? std::optional(ModRef(*loop)) : std::nullopt;
        if (own) std::ignore = own->points_to();  // Before the loop changes.
        if (shape(*loop, own ? *own : *around, out)) continue;
      }
      out.append(std::move(stmt));
    }
    code = std::move(result);
  }

 private:
  /// Gives whether it has emitted something in the loop's place.
  bool shape(ir::For& loop, const ModRef& around, Emitter& out) {
    if (is_short(loop) || !takes_lanes(loop)) {
      block(loop.body, &around);
      return false;
    }
    if (cost_of(loop.body).nodes > most_nodes ||
        ir::contains<ir::Label, ir::Goto, ir::Switch, ir::Break>(loop.body))
      return false;
    ir::For whole = part_of(loop, loop.body, loop.begin, loop.end, out);
    if (std::optional<Interior> interior =
            peel_edges(whole, {[&](const Expr& value) { return around.is_invariant(value); }}, out)) {
      emit_split(std::move(whole), std::move(*interior), out);
      return true;
    }
    VariableMap names;
    Block fast = clone({{whole, out.where()}}, arena_, names);
    if (const Expr holds = remove_checks(fast, out)) {
      out.emit(ir::If{holds, in_strips(std::move(fast)), {{std::move(whole), out.where()}}});
    } else {
      out.append(in_strips(std::move(fast)));
    }
    return true;
  }

  /// The loop as it was serves both edges, and the interior too if that fails its range test.
  void emit_split(ir::For edges, Interior interior, Emitter& out) {
    const Expr begin = ir::read(interior.begin), end = ir::read(interior.end), count = edges.end;
    Block fast{{part_of(edges, std::move(interior.body), begin, end, out), out.where()}};
    const Expr holds = remove_checks(fast, out);
    const Expr is_split = holds ? holds : i32(1);
    const Expr resume = out.keep(ir::select(is_split, end, begin));
    out.repeat(i64(2), [&](Emitter& turn, const Expr& is_second) {
      turn.emit(ir::If{both(is_split, ir::truth(is_second)), in_strips(std::move(fast)), {}});
      edges.begin = turn.keep(ir::select(is_second, resume, i64(0)));
      edges.end = turn.keep(ir::select(is_second, count, begin));
      edges.unroll = 1;
      turn.emit(std::move(edges));
    });
  }

  /// Emits a range test for the one loop of `code`, which then lacks the checks that the test covers. Gives
  /// its result, or null if it would cover none.
  Expr remove_checks(Block& code, Emitter& out) {
    const auto is_outermost = [](const ir::For&, int depth) { return depth == 0; };
    if (hoist_checks(code,
                     {arena_, label_count_, is_outermost, [](const NestAccess& /*access*/) { return true; }})
            .empty())
      return nullptr;
    ir::If versions = std::move(*code.back().as<ir::If>());
    code.pop_back();
    out.append(std::exchange(code, std::move(versions.then)));
    return versions.condition;
  }

  /// `code` is one loop.
  Block in_strips(Block code) {
    if (!may_jam_) return code;
    Block result;
    Emitter out(arena_, result, code.front().where);
    ir::For& loop = *code.front().as<ir::For>();
    for (const std::int64_t strip : strips_for(loop)) {
      VariableMap names;
      ir::For strips{loop.counter,
                     loop.begin,
                     out.keep(ir::binary(Op::bit_and, maximum(loop.end, i64(0)), i64(-strip))),
                     i64(strip),
                     clone(loop.body, arena_, names),
                     false,
                     loop.schedule};
      unroll_and_jam(strips, {strip, 1}, {.is_always_whole = true}, out);
      loop.begin = strips.end;
      loop.unroll = 1;
      out.emit(std::move(strips));
    }
    out.append(std::move(code));
    return result;
  }

  bool may_jam_;
  std::uint32_t& label_count_;
  ir::Arena& arena_;
};

}  // namespace

bool can_overlap_iterations(const Block& body) {
  return std::ranges::none_of(
      declared(body), [](const Variable* each) { return each->in_memory() && !is_nan_flag_or_log(each); });
}

void vectorize(Block& body, std::uint32_t& label_count, ir::Arena& arena) {
  const bool may_jam = can_overlap_iterations(body);
  ir::edit(body, [&](Stmt& stmt) {
    if (is_parallel_loop(stmt) && !is_tiled(stmt))
      stmt.as<ir::For>()->is_simd = may_jam && can_use_simd(*stmt.as<ir::For>());
  });
  Shaper(may_jam, label_count, arena).block(body, nullptr);
}

}  // namespace accsh::plan
