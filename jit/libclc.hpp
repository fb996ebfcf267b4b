// Where libclc falls short of C: it is written for OpenCL, and for GPUs other than NVIDIA's.
#pragma once

#include <string>
#include <string_view>

#include "jit/llvm.hpp"

namespace accsh::jit {

/// If libclc's `symbol` is wrong for some arguments, gives `function` a body that is right for all.
bool define_corrected(llvm::Function& function, std::string_view stem, const std::string& symbol);

/// libclc makes indices of tables from floats that may be NaN or huge, and counts on 0 or the nearest
/// integer.
void saturate_conversions(llvm::Module& module);

}  // namespace accsh::jit
