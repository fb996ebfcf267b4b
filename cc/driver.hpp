// The accsh-cc command, which stands in for a C compiler. See docs/accsh-cc.md.
#pragma once

namespace accsh::cc {

/// Whether this process was started as `accsh-cc`, or through links that lead to that name.
bool is_called();

/// Does what the command line asks and gives the exit status.
int run_driver(int argc, const char* const* argv);

}  // namespace accsh::cc
