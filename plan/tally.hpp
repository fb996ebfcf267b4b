// Gives each gang its own table for a small array that a kernel only adds to atomically, as for a histogram.
#pragma once

#include "plan/lowering.hpp"

namespace accsh::plan {

/// Sets `kernel.tally` if it has such an array. Its variables are still the host's.
void find_tally(Kernel& kernel);

/// Emits the host's tests of that array's size, which are to be the kernel's first switches.
std::vector<Variable*> add_tally_switches(const Kernel& kernel, Emitter& host);

/// Makes the updates go to the gang's table, and the gang add that to the array when it ends.
void keep_tally(Lowering& lowering);

}  // namespace accsh::plan
