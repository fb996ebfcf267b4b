// Interleaves the private arrays that are too large for a GPU thread's stack, as the hardware does a stack:
// the same element of all lanes of a warp lies together, so one access to it is contiguous. Needs: the array
// is only loaded from and stored to, in elements of one size. Its pointers keep their values, and each access
// is still checked against the array as the program knows it.
//
//     tmp[k]    =>    the warp's memory[k * 32 + lane]
#pragma once

#include "plan/lowering.hpp"

namespace accsh::plan {

void interleave_private_arrays(Lowering& lowering);

}  // namespace accsh::plan
