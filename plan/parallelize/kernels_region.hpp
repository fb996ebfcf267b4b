// Splits a `kernels` region into kernels. Each parallel nest becomes one; what lies between them runs in one
// gang, but for control flow and scalar arithmetic, which stay on the host.
//
//     kernels { while (e > 0) { for i a[i] /= 2; e = a[0]; } }
//         =>    while (e > 0) { launch { for i a[i] /= 2; }  launch { e = a[0]; } }
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// The region's body has been through `make_device_code`.
void split_kernels_region(const Context& context, Region region, Emitter& host);

}  // namespace accsh::plan
