// The plan's part of the `residency` pass: tells the runtime which memory a kernel may read and write.
#pragma once

#include <string>

#include "support/access_path.hpp"
#include "support/offload.hpp"

namespace accsh::plan {

/// `kernel` comes from a `Planner`, and must outlive the result.
KernelAccesses accesses_of(const KernelInfo& kernel);

/// The kernel's code, after a line for each of its two sets of paths.
std::string describe_accesses(const KernelInfo& kernel);

}  // namespace accsh::plan
