// Tells one build of accsh from another.
#pragma once

#include <string>

namespace accsh {

/// The linker's hash of the program or library that holds this code, and so LLVM and the device's math too.
/// Raw bytes; empty if the linker left none.
std::string own_build_id();

}  // namespace accsh
