// Programs often mark only the outer loop of a nest, which would give a GPU thread a whole row. Where the
// plain loops inside it walk memory better, they are offered to the dependence analysis. It judges the
// region's `auto` and `simd` loops at the same time, with tests that the host makes.
//
//     for i <gang> for j a[i][j] = 0;    =>    for i <gang> for j <vector> a[i][j] = 0;
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Outlines a `parallel` or `serial` region: twice, if the inner loops need a test at launch.
void outline_with_inner_loops(const Context& context, Region region, Emitter& host);

}  // namespace accsh::plan
