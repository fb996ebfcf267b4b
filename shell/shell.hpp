// The accsh command, apart from its `main`.
#pragma once

#include "engine/tooling.hpp"

namespace accsh::shell {

/// Does what the command line asks and gives the exit status. `emulator`, if not null, is the GPU.
int run_command(int argc, const char* const* argv, const runtime::CudaDriver* emulator = nullptr);

/// Runs the files of a program that `accsh-cc` has linked. `options` are as on accsh's command line, and
/// `arguments` are the program's own, its name first.
int run_linked(std::vector<engine::Source> files, std::vector<std::string> options,
               const std::vector<std::string>& arguments);

}  // namespace accsh::shell
