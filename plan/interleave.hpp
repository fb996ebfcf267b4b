// Runs several iterations of a parallel loop side by side in one thread. Their loads then overlap, and where
// they read the same elements in an inner loop, those are loaded once. Their independence is all that this
// needs: no analysis of aliases.
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// The iterations that one turn of a loop runs: so many, from its counter on, `distance` apart.
struct Strip {
  std::int64_t iterations = 1;
  std::int64_t distance = 1;
};

/// Whether the body is short and has no jumps, calls or arrays of its own, and each loop in it has the same
/// count in every iteration.
bool can_interleave(const ir::For& loop);

/// The inner loop of a `rows` nest whose iterations can be interleaved in both dimensions; else null.
ir::For* tiled_inner_loop(ir::For& rows);

/// Whether the count of a loop in `kernel` is set anew by a loop around it, as for the rows of a sparse
/// matrix.
bool has_uneven_count(const ir::For& loop, const Block& kernel);

/// Makes each turn of the loop run a strip, or what is left of one. The loop's step is already a strip's
/// span or more. Where `is_often_short`, a short strip is run side by side too, if it stores nothing.
void interleave(ir::For& loop, Strip strip, bool is_often_short, Emitter& out);

/// The same for a `rows` nest: each turn runs a tile.
void interleave_tile(ir::For& rows, Strip down, Strip across, Emitter& out);

}  // namespace accsh::plan
