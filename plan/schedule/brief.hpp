// Decides which launches on a CPU the interpreter begins, so that they need not wait for a compiler.
//
// Compiled code takes over once such a kernel is hot, and must give the same bits. Most kernels do. One that
// sums in floating point, or calls a math function that has a vector form, is faster if it need not. So its
// launches are brief only while they are small, and its bits depend on their size alone.
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// Sets `brief_iterations` and `has_fixed_rounding`, given `work`.
void find_brief_launches(Kernel& kernel);

/// Takes away a back end's leave to reorder the sums of reductions.
void keep_sums_in_order(Block& code);

}  // namespace accsh::plan
