// Programs often mark only the outer loop of a nest, which would give a GPU thread a whole row. Where the
// plain loops inside it are independent and walk memory better, they are made parallel too.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Outlines a `parallel` or `serial` region: twice, if the inner loops need a test at launch.
void outline_with_inner_loops(const Context& context, Region region, Emitter& host);

}  // namespace accsh::plan
