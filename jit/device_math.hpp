// The math library of GPU kernels: libdevice or libclc, whichever the build embedded.
#pragma once

#include "jit/gpu_unit.hpp"

namespace accsh::jit {

/// Defines each function of `unit.math_uses`. One that the library lacks is a fault where it is first used.
void link_device_math(GpuUnit& unit);

}  // namespace accsh::jit
