// Readies a kernel for `--compare`: see runtime/comparison.hpp.
#pragma once

#include "plan/context.hpp"
#include "plan/kernel.hpp"

namespace accsh::plan {

/// Sets `compared`, or warns that the kernel cannot run twice with one result. It has its arguments.
void prepare_comparison(const Context& context, Kernel& kernel);

}  // namespace accsh::plan
