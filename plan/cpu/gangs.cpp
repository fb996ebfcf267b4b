// Shares loops out where a gang is one thread of the host: each takes one run of each gang loop.
//
//     for i in 0, n <gang>    =>    for i in gang * n / gangs, (gang + 1) * n / gangs
#include <algorithm>

#include "plan/cpu/nan_flags.hpp"
#include "plan/cpu/vectorize.hpp"
#include "plan/lowering.hpp"
#include "plan/nan_traps.hpp"
#include "plan/reductions/reduce.hpp"
#include "plan/schedule/unroll_and_jam.hpp"

namespace accsh::plan {
namespace {

/// The iterations of a tile could go different ways, so a nest that tests for its edges is split instead.
bool has_choices(const Block& body) {
  bool is_found = ir::contains<ir::If>(body);
  ir::walk_nodes(body, [&](const ir::Node& node) { is_found |= node.op == Op::select; });
  return is_found;
}

/// A share is made of whole grains, but for the last.
void take_share(const Lowering& lowering, ir::For& loop, std::int64_t grain, Emitter& out) {
  if (!loop.schedule->levels.gang || lowering.variant().one_gang) return;
  const Expr gang = lowering.gang_in(loop.schedule->gang_dimension);
  const Expr gangs = lowering.gangs_in(loop.schedule->gang_dimension);
  const Expr step = i64(grain);
  const Expr count = out.keep(loop.end);
  const Expr turns = out.keep(divide(add(count, subtract(step, i64(1))), step));
  const Expr each = out.keep(divide(turns, gangs));
  const Expr spare = out.keep(subtract(turns, multiply(each, gangs)));
  loop.begin = out.keep(multiply(add(multiply(gang, each), minimum(gang, spare)), step));
  loop.end = out.keep(minimum(add(loop.begin, multiply(add(each, wide(less(gang, spare))), step)), count));
}

/// Adds the counters of the nests that it gives the steps of a tile to `tiled`.
void share_out(const Lowering& lowering, Block& code, bool may_overlap, VariableSet& tiled) {
  const CpuTile tile =
      lowering.variant().processor == Processor::cpu && may_overlap ? lowering.kernel.cpu_tile : CpuTile{};
  Block result;
  for (Stmt& stmt : code) {
    Emitter out(lowering.arena(), result, stmt.where);
    auto* loop = schedule_of(stmt) != nullptr ? stmt.as<ir::For>() : nullptr;
    const bool is_gang_loop = loop != nullptr && loop->schedule->levels.gang;
    if (ir::For* columns =
            is_gang_loop && tile.rows > 1 && !has_choices(loop->body) ? tiled_inner_loop(*loop) : nullptr) {
      loop->step = i64(tile.rows);
      columns->step = i64(tile.columns);
      take_share(lowering, *loop, tile.rows, out);
      take_share(lowering, *columns, tile.columns, out);
      tiled.insert(loop->counter);
    } else {
      ir::for_each_block(stmt, [&](Block& inner) { share_out(lowering, inner, may_overlap, tiled); });
      if (loop != nullptr) take_share(lowering, *loop, tile.rows == 1 ? tile.columns : 1, out);
    }
    out.append(std::move(stmt));
  }
  code = std::move(result);
}

void trap_nans(const Lowering& lowering) {
  for (ir::Function* function : lowering.lowered.functions) {
    if (function->is_library) continue;
    const VariableSet flagged = lowering.variant().processor == Processor::cpu
                                    ? add_nan_flags(function->body, lowering.arena())
                                    : VariableSet{};
    add_nan_traps(function->body, *lowering.kernel.nan_trap, lowering.arena(), flagged);
  }
}

}  // namespace

void share_among_gangs(Lowering& lowering) {
  expand(lowering.body(), lowering.arena(), [](Stmt& stmt, Emitter& out) {
    if (!fold_of(stmt)) out.append(std::move(stmt));
  });
  VariableSet tiled;
  share_out(lowering, lowering.body(), can_overlap_iterations(lowering.body()), tiled);
  if (lowering.kernel.nan_trap != nullptr) trap_nans(lowering);
  if (tiled.empty()) return;
  lowering.lowered.has_tiles = true;
  const CpuTile& tile = lowering.kernel.cpu_tile;
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    auto* loop = stmt.as<ir::For>();
    if (loop != nullptr && tiled.contains(loop->counter) && ir::constant_of(loop->step) == tile.rows)
      unroll_and_jam_tile(*loop, {tile.rows, 1}, {tile.columns, 1}, out);
    out.append(std::move(stmt));
  });
}

}  // namespace accsh::plan
