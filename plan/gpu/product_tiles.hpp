// Computes a product of matrices tile by tile. A gang copies a slice of each operand to shared memory, with
// its lanes along whichever index is contiguous, and loads the next slice while it works on this one. Each
// thread keeps its sums in registers; for `double`, tensor cores update them. Each sum still takes its terms
// in order.
//
// A last tile that would pass the edge is moved back inside, and skips the results that it shares with the
// tile before. So no load needs a test. Needs: the result is as large as a tile, and the depth as a slice.
#pragma once

#include "plan/lowering.hpp"

namespace accsh::plan {

/// Replaces each nest that `match_product` recognises, if the variant has a tile.
void tile_products(Lowering& lowering);

}  // namespace accsh::plan
