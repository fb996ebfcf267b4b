// Estimates, from a kernel's code, the figures that the runtime shapes its launches by.
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// Sets `work`, `unroll` and `steps_per_thread`.
void tune(Kernel& kernel);

}  // namespace accsh::plan
