// Unroll-and-jam: runs several iterations of a parallel loop side by side in one thread. Their loads then
// overlap, and where they read the same elements, those are loaded once. Needs: only that the iterations are
// independent, and no analysis of aliases.
//
//     for i { x = a[i]; b[i] = x; }    =>    for i by 2 { x = a[i]; y = a[i + 1]; b[i] = x; b[i + 1] = y; }
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// The iterations that one turn of a loop runs: so many, from its counter on, in runs of neighbours that
/// begin `distance` apart.
struct Strip {
  std::int64_t iterations = 1;
  std::int64_t distance = 1;
  std::int64_t run = 1;
  std::int64_t lead = 0;  ///< The first strip begins this far before iteration 0, so that all are aligned.
};

/// One dimension of a turn: `counter` takes the values of the strip from `first` on that lie in `[0, end)`.
struct Axis {
  Variable* counter = nullptr;
  Expr first, end;
  Strip strip;
};

struct Jamming {
  bool is_always_whole = false;  ///< The count is a multiple of the strip.
  bool is_often_short = false;   ///< A short strip is run side by side too, if it stores nothing.
  bool tests_turn = false;       ///< One range test for the turn takes the place of the checks that are left.
  bool shares_checks = false;    ///< The iterations share one branch for each check that is left after that.
  std::uint32_t inner_unroll = 0;  ///< If not 0, loops in the body are unrolled: whole, or so many times.
};

/// Whether the body is short and has no jumps, effectful calls or arrays of its own, and each loop in it has
/// the same count in every iteration.
bool can_unroll_and_jam(const ir::For& loop);

/// The loops of a `rows` nest, from the outermost, if it can be unrolled and jammed in two dimensions; else
/// none.
std::vector<ir::For*> tileable_nest(ir::For& rows);

/// The inner loop of such a nest, if it has just two; else null.
ir::For* tiled_inner_loop(ir::For& rows);

/// Whether the count of a loop in `kernel` is set anew by a loop around it, as for the rows of a sparse
/// matrix.
bool has_uneven_count(const ir::For& loop, const Block& kernel);

/// Gives a loop a new counter, which begins each strip. Its step is already a strip's span or more.
Axis axis_of(ir::For& loop, Strip strip, Emitter& out);

/// Emits one turn: `body` for each point of the axes.
void emit_turn(const Block& body, const std::vector<Axis>& axes, Jamming how, Emitter& out);

/// Makes each turn of the loop run a strip, or what is left of one.
void unroll_and_jam(ir::For& loop, Strip strip, Jamming how, Emitter& out);

/// Makes each turn run the same iterations as `unroll_and_jam` does, in the least code.
void take_one_by_one(ir::For& loop, Strip strip, Emitter& out);

/// As `unroll_and_jam`, for a `rows` nest of two loops: each turn runs a tile.
void unroll_and_jam_tile(ir::For& rows, Strip down, Strip across, Emitter& out);

}  // namespace accsh::plan
