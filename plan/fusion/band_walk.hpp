// A fused kernel for a CPU. A gang takes a band of rows, as wide as its core's cache allows, and walks down
// it. Each version has a ring of the rows that are still in use, and each stage is a vector loop from ring to
// ring.
#pragma once

#include <vector>

#include "plan/fusion/stage_writer.hpp"
#include "plan/fusion/tiling.hpp"

namespace accsh::plan::fusion {

/// `is_stored` is by array. Throws a `FusionObstacle`.
Tiling choose_bands(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored);

/// It does not depend on the number of cores, so neither does the order of a reduction.
Fusion::Grid grid_of_bands(const Tiling& tiling);

void walk_by_bands(StageWriter& stages, const Tiling& tiling, Emitter& out);

}  // namespace accsh::plan::fusion
