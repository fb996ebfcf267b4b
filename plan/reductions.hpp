// Spells out the reductions of a kernel: a partial result for each thread, and how those are folded.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Adds to `kernel.reductions` what crosses gangs. Gives the variables of the host that get a result.
VariableSet expand_reductions(const Context& context, Region& region, Kernel& kernel);

}  // namespace accsh::plan
