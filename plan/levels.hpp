// Gives each parallel loop its levels: those that it names where they fit, else the best that are free.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Sets the levels in each schedule of the region, and the layout and levels of the kernel.
void assign_levels(const Context& context, Region& region, KernelInfo& kernel);

}  // namespace accsh::plan
