// Prepares a CPU kernel's loops for LLVM's vectorisers, which take only inner loops with no exits.
//
// In each nest the loop that walks memory best is the one for the SIMD lanes. Its edges are peeled off, a
// range test covers even the accesses that it may skip, and if it has loops inside, several iterations run
// side by side.
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// The gang loops of `body` already run over their gang's share.
void shape_for_simd(Block& body, bool may_interleave, std::uint32_t& label_count, ir::Arena& arena);

}  // namespace accsh::plan
