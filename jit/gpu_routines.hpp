// The support code that kernels link, in LLVM's assembly language. It keeps to runtime/gpu_abi.hpp.
#pragma once

#include <string>

namespace accsh::jit {

/// Faults, recorded calls, and the search of a thread's own objects.
/// These are linked before optimisation.
std::string early_gpu_routines();

/// The look-up of pointers, and loops that copy and fill. These are linked after optimisation, so that
/// it sees each as one operation which it can move or drop.
std::string late_gpu_routines();

}  // namespace accsh::jit
