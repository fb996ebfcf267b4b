// A GPU loads and stores up to 16 bytes at once, but only where the address is a multiple of that.
#pragma once

#include "jit/llvm.hpp"

namespace accsh::jit {

/// Gives each access the alignment that can be proved of its address, through loops too. The code generator
/// then joins neighbouring ones.
void raise_alignments(llvm::Module& module);

}  // namespace accsh::jit
