// How much stack a GPU thread needs. The driver lays the frames out, and tells the size of the first alone.
#pragma once

#include <cstdint>

#include "jit/llvm.hpp"

namespace accsh::jit {

/// Upper bounds in bytes, for one call of each function, but for arrays of run-time size.
struct Frames {
  std::uint64_t kernel = 0;   ///< The variables and saved registers of the kernel itself,
  std::uint64_t callees = 0;  ///< those of the functions that it calls,
  std::uint64_t spills = 0;   ///< and the values that these may have no registers for.
};

Frames measure_frames(const llvm::Module& module);

/// Whether optimisation has left any recursion, or any array of run-time size.
bool can_grow_stack(llvm::Module& module);

}  // namespace accsh::jit
