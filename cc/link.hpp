// Gathers the units of a program from sources, objects, archives and libraries, and checks it as a whole.
#pragma once

#include "cc/command.hpp"
#include "cc/product.hpp"
#include "shell/console.hpp"

namespace accsh::cc {

/// Throws `Error` for a mistake in the program, and `shell::UsageError` for an input that cannot be linked.
Product link(const Command& command, const shell::Console& console);

}  // namespace accsh::cc
