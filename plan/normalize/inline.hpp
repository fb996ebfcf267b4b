// Inlining: puts the body of a function in the place of its call, so that loops are analysed with it.
// Needs: the function is not recursive. A function that is inlined by choice also lets no local outlive it,
// so that a later use of one is still found.
//
//     e = larger(e, x[i]);    =>    b = x[i]; e = e > b ? e : b;
#pragma once

#include "plan/code.hpp"

namespace accsh::plan {

/// Both work on `body` and on all that it calls, which must be its own copies. `body` has `label_count`
/// labels.

/// A routine's parallel loops must be part of the kernel, and a fault in the library's text is the call's.
void inline_routines(Block& body, std::uint32_t& label_count, ir::Arena& arena);
void inline_small_functions(Block& body, std::uint32_t& label_count, ir::Arena& arena);

/// Emits a copy of `callee` that does what `call` does. Its labels are numbered from `label_count`.
void emit_inline(const ir::Call& call, const ir::Function& callee, std::uint32_t& label_count, Emitter& out);

}  // namespace accsh::plan
