// Code for a large launch is made for its very sizes, so that strides become constants.
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// The integer arguments that the counts of a kernel's loops and its addresses depend on.
std::vector<std::uint32_t> size_arguments(const Kernel& kernel);

/// Where a function begins by giving a variable its only value, a constant or an argument, puts that value in
/// the variable's place.
void propagate_constants(Block& body);

}  // namespace accsh::plan
