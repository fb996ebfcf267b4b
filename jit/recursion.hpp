// Inlines a small recursive function into itself a few times, which LLVM never does. The calls at the leaves
// are then mostly gone, and so are the records of the locals that a level hands to the next.
#pragma once

#include "jit/unit.hpp"

namespace accsh::jit {

/// For a unit whose functions have been emitted.
void unroll_recursions(Unit& unit);

}  // namespace accsh::jit
