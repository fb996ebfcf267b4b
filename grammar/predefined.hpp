// The macros that exist before the first line of a program.
#pragma once

#include <string>

#include "grammar/context.hpp"

namespace accsh::grammar {

/// Defines, for the program and the library alike, those of the standard, of accsh and of x86-64 Linux.
void predefine_macros(Environment& environment);

/// The `#define` and `#undef` lines that the options stand for.
std::string option_lines(const ReaderOptions& options);

}  // namespace accsh::grammar
