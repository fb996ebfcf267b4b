// How much stack a GPU thread needs. The driver lays the frames out, and tells the size of the first alone.
#pragma once

#include <cstdint>

#include "jit/llvm.hpp"

namespace accsh::jit {

/// Enough for the variables and saved registers of one call of each function, but for arrays of run-time
/// size.
std::uint64_t frame_bytes(const llvm::Module& module);

/// Enough for the values that those calls may have no registers for.
std::uint64_t spill_bytes(const llvm::Module& module);

}  // namespace accsh::jit
