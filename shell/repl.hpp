// The read-eval-print loop.
#pragma once

#include "engine/tooling.hpp"

namespace accsh::shell {

/// Runs entries from standard input until it ends or one calls `exit`, and gives the exit status.
int run_repl(engine::Tooling& engine);

}  // namespace accsh::shell
