// Leaves out the passes of LLVM whose time grows far faster than the code, where they have little to win.
#pragma once

#include "jit/unit.hpp"

namespace accsh::jit {

/// Decides for a unit whose functions have been emitted, and notes that in its module.
void limit_effort(Unit& unit);

/// Whether loop strength reduction should run, and the vectoriser of straight-line code.
bool wants_strength_reduction(const llvm::Module& module);
bool wants_slp(const llvm::Module& module);

}  // namespace accsh::jit
