// An NVIDIA GPU as a device, through the CUDA driver.
#pragma once

#include <memory>

#include "runtime/cuda_driver.hpp"
#include "runtime/device.hpp"

namespace accsh::runtime {

class Runtime;

/// `driver` has been initialised, and outlives the device.
std::unique_ptr<Device> open_gpu(Runtime& runtime, const CudaDriver& driver, int ordinal);

}  // namespace accsh::runtime
