// Thread coarsening: which iterations a GPU thread takes together, given what the launch knows of strides and
// alignment.
//
//     for i <gang vector>    =>    for first from thread * 4 by threads * 4 { iterations first to first + 3 }
#pragma once

#include "plan/lowering.hpp"
#include "plan/schedule/unroll_and_jam.hpp"

namespace accsh::plan {

/// What was known of a loop before its body was lowered.
struct LoopShare {
  bool is_split = false;  ///< It is a reduced row that the gangs in y share.
  bool is_often_short = false;
  bool can_unroll_and_jam = false;
};

/// Emits a parallel loop with one thread's share of its iterations. A lane takes runs of neighbours where
/// those make wide, aligned accesses or share their loads; otherwise neighbours go to neighbouring lanes.
void emit_share(const Lowering& lowering, ir::For loop, const LoopShare& sharing, Emitter& out);

/// Makes one loop of a `rows` nest count tiles, and puts a loop over a tile's rows innermost. The nest means
/// the same as before.
void cut_rows_into_tiles(Lowering& lowering);

}  // namespace accsh::plan
