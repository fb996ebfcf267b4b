// What passes from earlier readings to later ones, and what does not.
#pragma once

#include <cstdint>

#include "grammar/context.hpp"

namespace accsh::grammar {

/// The text that the options `-D` and `-U` are read as.
constexpr std::string_view options_file = "<command line>";

/// Undoes the `#define` and `#pragma once` of the texts with these numbers. It can be rolled back.
void forget_directives(Environment& environment, std::uint32_t first_file, std::uint32_t last_file);

/// Gives `to`, which is new, all that a later reading could find in `from`. Spellings that stand for nothing,
/// and macros that were replaced, stay behind.
void carry_over(Environment& from, Environment& to);

}  // namespace accsh::grammar
