// Which iterations a GPU thread takes together, given what the launch knows of strides and alignment.
#pragma once

#include "plan/interleave.hpp"
#include "plan/lowering.hpp"

namespace accsh::plan {

/// What was known of a loop before its body was lowered.
struct Sharing {
  bool is_split = false;  ///< It is a reduced row that the gangs in y share.
  bool is_often_short = false;
  bool can_interleave = false;
};

/// Emits a parallel loop with one thread's share of its iterations. A lane takes runs of neighbours where
/// those make wide, aligned accesses or share their loads; otherwise neighbours go to neighbouring lanes.
void emit_share(const Lowering& lowering, ir::For loop, const Sharing& sharing, Emitter& out);

/// Makes one loop of a `rows` nest count tiles, and puts a loop over a tile's rows innermost. The nest means
/// the same as before.
void cut_rows_into_tiles(Lowering& lowering);

}  // namespace accsh::plan
