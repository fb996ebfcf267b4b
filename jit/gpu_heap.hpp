// The allocator that kernels link, in LLVM's assembly language.
#pragma once

#include <string>

namespace accsh::jit {

std::string gpu_heap_routines();

}  // namespace accsh::jit
