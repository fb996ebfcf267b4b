// Prepares a CPU kernel's loops for LLVM's vectorisers, which take only inner loops with no exits.
//
// In each nest the loop that walks memory best is the one for the SIMD lanes. Its edges are peeled off, a
// range test covers even the accesses that it may skip, and if it has loops inside, several iterations run
// side by side.
//
//     for j if (j > 0) b[j] = a[j - 1];    =>    iteration 0;  simd for j from 1 b[j] = a[j - 1];
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// Iterations that use the gang's own memory in turn must not run side by side.
bool can_overlap_iterations(const Block& body);

/// The gang loops of `body` already run over their gang's share.
void vectorize(Block& body, std::uint32_t& label_count, ir::Arena& arena);

}  // namespace accsh::plan
