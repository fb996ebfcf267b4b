// What the Tab key offers: names, members, the words of directives, commands and files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/tooling.hpp"

namespace accsh::shell {

struct Completions {
  std::size_t typed = 0;           ///< How many bytes of each word stand before the cursor already.
  std::vector<std::string> words;  ///< In order.
};

/// `line` is the text before the cursor.
Completions complete(std::string_view line, const engine::Tooling& engine);

}  // namespace accsh::shell
