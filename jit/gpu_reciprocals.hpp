// The driver makes a correctly rounded reciprocal or root from a few steps of Newton's method, and a branch
// for operands near the ends of the range. Those branches cost as much as the steps, and keep neighbouring
// iterations from overlapping.
#pragma once

#include "jit/llvm.hpp"

namespace accsh::jit {

/// Where straight code has several of `c / x` or `c / sqrt(x)`, and `c` is a power of two, spells out the
/// steps and tests all operands at once. If one is out of range the code runs again as it was, so no bit
/// changes.
void share_reciprocal_tests(llvm::Module& module);

}  // namespace accsh::jit
