// Specialisation: code for a large launch is made for its very sizes, so that strides become constants.
//
//     m = 1024; for i a[i * m] = 0;    =>    for i a[i * 1024] = 0;
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// Shows `visit` each integer that a count or an address is computed from.
void for_each_size(const Block& body, const std::function<void(const ir::Node&)>& visit);

/// The integer arguments that the counts of a kernel's loops and its addresses depend on.
std::vector<std::uint32_t> size_arguments(const Kernel& kernel);

/// Where a function gives a variable its only value outside any loop or branch, and that is a constant or an
/// argument, puts the value in the variable's place.
void propagate_constants(Block& body, ir::Arena& arena);

}  // namespace accsh::plan
