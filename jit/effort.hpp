// Leaves out the passes of LLVM whose time grows far faster than the code, where they have little to win.
#pragma once

#include <llvm/IR/PassInstrumentation.h>

#include "jit/unit.hpp"

namespace accsh::jit {

/// Decides for a unit whose functions have been emitted, and notes that in its module.
void limit_effort(Unit& unit);

/// For the host: makes the optimiser ask, before such a pass, how large the function has become.
void limit_effort(llvm::PassInstrumentationCallbacks& passes);

/// The passes of the code generator that an optimised module does without, by their names.
std::vector<llvm::StringRef> unwanted_passes(const llvm::Module& module, bool is_for_gpu);

}  // namespace accsh::jit
