// Outlining: makes a kernel of a region, and the host code that launches it.
//
//     parallel copy(a) { for i a[i] = x; }    =>    begin; map a; launch kernel(translate(a), x); end
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// The region's body has been through `make_device_code`.
void outline(const Context& context, Region region, Emitter& host);

}  // namespace accsh::plan
