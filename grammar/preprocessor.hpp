// The C preprocessor (C11 6.10).
#pragma once

#include <cstdint>

#include "grammar/context.hpp"

namespace accsh::grammar {

/// The tokens of `file` and of what it includes, with macros replaced, as a list in the context's arena.
/// It reports what is wrong with one line and goes on; it throws a Fault when going on makes no sense.
Token* preprocess(Context& context, std::uint32_t file, Layer layer,
                  std::span<const std::string> first_includes = {});

}  // namespace accsh::grammar
