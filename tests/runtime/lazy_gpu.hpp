// A stand-in for the CUDA driver that puts off all queued work until something waits for it, so that a
// missing wait in the runtime shows. Its device memory is host memory, which starts out dirty.
#pragma once

#include <cstdint>
#include <functional>
#include <set>

#include "runtime/cuda_driver.hpp"

namespace accsh::runtime::testing {

struct LazyGpu {
  /// What every launch runs, on its parameter block.
  std::function<void(const std::uint64_t*)> kernel;
  std::size_t parameter_words = 2;
  std::uint64_t capacity = 1ULL << 30;
  int frame_bytes = 0;  ///< Of every kernel.

  std::uint64_t used = 0;
  std::uint64_t stack_bytes = 0;  ///< Each of 1024 threads takes this much of the capacity.
  int launches = 0, copies = 0, waits = 0, replays = 0, crossings = 0, contexts = 0;
  std::set<void*> pinned;
};

/// The driver's functions take no handle, so there is one such GPU.
LazyGpu& lazy_gpu();
const CudaDriver& lazy_driver();

}  // namespace accsh::runtime::testing
