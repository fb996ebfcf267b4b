// A GPU in software, for tests: a stand-in for the CUDA driver that runs the LLVM module of each kernel.
//
// Threads and blocks run in an order that ACCSH_SIMT_SEED (a number, 1 if unset) decides. What would hang or
// kill a real GPU, such as a barrier that some threads miss or an access outside device memory, makes the
// launch fail with a message that says so. Queued work is done at once, so a missing wait does not show.
#pragma once

#include "runtime/cuda_driver.hpp"

namespace accsh::simt {

/// It loads images of the format `jit::ImageFormat::without_math`.
const runtime::CudaDriver& driver();

}  // namespace accsh::simt
