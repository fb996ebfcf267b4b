// Gives each parallel loop its levels: those that it names where they fit, else the best that are free.
// Needs, for a level that the program did not ask for: the iterations share nothing that is the gang's own;
// and for more gangs than one, that the code before the loop reads nothing that the loop writes.
//
//     for i <independent> for j <independent>    =>    for i -> gang worker  for j -> gang vector
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Sets the levels in each schedule of the region, and the layout and levels of the kernel.
void assign_levels(const Context& context, Region& region, KernelInfo& kernel);

}  // namespace accsh::plan
