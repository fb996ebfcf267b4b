// The accsh command, apart from its `main`.
#pragma once

#include "engine/tooling.hpp"

namespace accsh::shell {

/// Does what the command line asks and gives the exit status. `emulator`, if not null, is the GPU.
int run_command(int argc, const char* const* argv, const runtime::CudaDriver* emulator = nullptr);

}  // namespace accsh::shell
