// Loop-invariant code motion: moves assignments out of each `For`, as far as they can go.
// Needs: the value is the same in every iteration, and computing it cannot fault.
//
//     for i { m = n - 1; a[i] = m; }    =>    m = n - 1; for i { a[i] = m; }
#pragma once

#include "analysis/points_to.hpp"
#include "plan/code.hpp"

namespace accsh::plan {

void hoist_invariants(Block& block, const PointsTo& points_to, ir::Arena& arena);

}  // namespace accsh::plan
