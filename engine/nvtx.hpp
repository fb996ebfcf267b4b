// Named ranges for NVIDIA's profilers. NVTX 3 is a header that finds the tool by itself; a build that had no
// CUDA toolkit lacks it, and then never has a tool.
#pragma once

#include <string>

namespace accsh::engine::nvtx {

/// Whether the process was started by a tool that takes ranges, such as Nsight Systems.
bool has_tool();

/// Ranges nest on their thread.
void push(const std::string& name);
void pop();

}  // namespace accsh::engine::nvtx
