// `--compare`: holds what a launch has left in memory against what the same kernel left when it ran in order.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/device.hpp"

namespace accsh::runtime {

/// Each block that the kernel reached, with the bytes that it is to hold.
using Expectation = std::vector<std::pair<const Allocation*, std::vector<std::byte>>>;

/// Waits for the launch. It is a `differs` fault if an element is off by more than rounding.
void compare_results(Device& device, const Launch& launch, Expectation expected);

}  // namespace accsh::runtime
