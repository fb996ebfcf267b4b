// An NVIDIA GPU as a device, through the CUDA driver.
#pragma once

#include <memory>

#include "runtime/cuda_driver.hpp"
#include "runtime/device.hpp"
#include "runtime/gpu/pins.hpp"

namespace accsh::runtime {

class Runtime;

/// `driver` has been initialised. It and `pins` outlive the device.
std::unique_ptr<Device> open_gpu(Runtime& runtime, const CudaDriver& driver, gpu::Pins& pins, int ordinal);

}  // namespace accsh::runtime
