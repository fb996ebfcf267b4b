// Compiles kernels that were lowered for a GPU. It needs neither a GPU nor a CUDA toolkit.
#pragma once

#include <span>
#include <string>

#include "ir/program.hpp"
#include "jit/disk_cache.hpp"
#include "jit/options.hpp"
#include "runtime/code.hpp"

namespace accsh::jit {

/// What `KernelCode::image` holds.
enum class ImageFormat : std::uint8_t {
  ptx,
  llvm_text,     ///< The optimised module that the PTX is made from.
  without_math,  ///< That text without the math library, for an emulator to run.
};

/// `architecture` is a compute capability, such as 90. The result refers to nothing that `kernel` owns.
/// Throws a `Fault` for what a GPU cannot run. Any thread may call it.
runtime::KernelCode compile_for_gpu(const ir::LoweredKernel& kernel, int architecture, const Options& options,
                                    ImageFormat format = ImageFormat::ptx, DiskCache* cache = nullptr);

/// Makes one module, in `format`, of images that are `llvm_text`.
std::string join_modules(std::span<const std::string> modules, int architecture, ImageFormat format);

}  // namespace accsh::jit
