// The plan's part of the `residency` pass: tells the runtime which memory a kernel may read and write.
#pragma once

#include <string>

#include "support/access_path.hpp"
#include "support/offload.hpp"

namespace accsh::plan {

/// `kernel` comes from a `Planner`, and must outlive the result.
KernelAccesses accesses_of(const KernelInfo& kernel);

/// Whether it may get a pointer other than from its arguments: out of memory, of an integer or of a builtin.
bool may_find_pointers(const KernelInfo& kernel);

/// Whether it has a large local array, or calls that may recurse or allocate.
bool may_need_much_memory(const KernelInfo& kernel);

/// The kernel's code, after a line for each of its two sets of paths.
std::string describe_accesses(const KernelInfo& kernel);

}  // namespace accsh::plan
