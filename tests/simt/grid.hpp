// Runs a launch: one block at a time, with a fiber for each thread.
#pragma once

#include <array>
#include <random>
#include <string>

#include "tests/simt/kernel.hpp"
#include "tests/simt/memory.hpp"

namespace accsh::simt {

struct Launch {
  const Kernel& kernel;
  std::array<unsigned, 3> blocks;
  unsigned lanes;
  unsigned workers;
  const void* parameters;
};

/// What a `Translator` needs for its kernels to run here.
jit::Symbols thread_hooks();

/// Gives what went wrong, or nothing.
std::string run_grid(const Launch& launch, DeviceMemory& memory, std::mt19937_64& random);

}  // namespace accsh::simt
