// Histogram privatisation: gives each gang its own table for a small array that a kernel only adds to
// atomically. Needs: the kernel makes no other use of the array, and the launch finds no other argument
// pointing into it.
//
//     for i atomic h[k[i]] += 1;    =>    for i atomic own[k[i]] += 1;  for j atomic h[j] += own[j];
#pragma once

#include "plan/lowering.hpp"

namespace accsh::plan {

/// Sets `kernel.tally` if it has such an array. Its variables are still the host's.
void find_histogram(Kernel& kernel);

/// Emits the host's tests of that array's size, which are to be the kernel's first switches.
std::vector<Variable*> add_histogram_switches(const Kernel& kernel, Emitter& host);

/// Makes the updates go to the gang's table, and the gang add that to the array when it ends.
void privatize_histogram(Lowering& lowering);

}  // namespace accsh::plan
