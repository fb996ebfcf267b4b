// How much of the processor Linux's control groups allow the process, as a container's `--cpus` sets it.
#pragma once

#include <cstdint>
#include <string>

namespace accsh::runtime {

/// The tightest quota from the process's group up to the root, of cgroups v1 or v2, in cores and rounded up;
/// 0 if there is none. `proc` and `sys` are looked for under `root`.
std::int64_t cgroup_cores(const std::string& root = "");

}  // namespace accsh::runtime
