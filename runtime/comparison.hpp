// `--compare`: holds what a launch has left in memory against what the same kernel left when it ran in order.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/device.hpp"

namespace accsh::runtime {

struct Expectation {
  /// Each block that the kernel reached, with the bytes that it is to hold.
  std::vector<std::pair<const Allocation*, std::vector<std::byte>>> blocks;
  double sum_error = 0;  ///< The largest `error_of_sum` that it met.
};

/// How far rounding is likely to move a sum of `count` terms, whose magnitudes come to `size`. Zero if half
/// of its own digits are safe from that.
double error_of_sum(double sum, double size, double count, double epsilon);

/// Waits for the launch. It is a `differs` fault if an element is off by more than rounding.
void compare_results(Device& device, const Launch& launch, Expectation expected);

}  // namespace accsh::runtime
