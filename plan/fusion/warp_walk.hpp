// The body of a fused kernel for a GPU: see tiling.hpp.
#pragma once

#include "plan/fusion/stage_writer.hpp"
#include "plan/fusion/tiling.hpp"

namespace accsh::plan::fusion {

void walk_by_warps(StageWriter& stages, const Tiling& tiling, Emitter& out);

}  // namespace accsh::plan::fusion
