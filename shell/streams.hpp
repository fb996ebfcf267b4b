// The shell's own text. Standard output belongs to the script, so reports go to standard error.
#pragma once

#include <cstdio>
#include <string_view>

namespace accsh::shell {

inline void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

/// What the script has printed comes first, in case both streams lead to the same place.
inline void print_report(std::string_view text) {
  std::fflush(stdout);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace accsh::shell
