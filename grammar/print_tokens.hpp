// Preprocessed tokens as text that reads the same again.
#pragma once

#include <string>

#include "grammar/token.hpp"
#include "support/source.hpp"

namespace accsh::grammar {

/// The list that begins at `first`, in the lines that it had. `marks_lines` adds `# 12 "file"` at each jump.
std::string print_tokens(const Token* first, const Sources& sources, bool marks_lines);

}  // namespace accsh::grammar
