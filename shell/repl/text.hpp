// Takes the REPL's lines apart.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string>
#include <string_view>

namespace accsh::shell {

constexpr std::string_view blanks = " \t\r\n";

inline bool is_name_character(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

inline std::string_view trim_start(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

inline std::string_view trim(std::string_view text) {
  return trim_start(text.substr(0, text.find_last_not_of(blanks) + 1));
}

/// Takes all up to the first blank after a word off the front of `text`, and gives that word.
inline std::string_view take_word(std::string_view& text) {
  text = trim_start(text);
  const std::string_view word = text.substr(0, text.find_first_of(blanks));
  text.remove_prefix(word.size());
  return word;
}

/// A path, with the home folder in the place of a first `~`.
inline std::string expand_home(std::string_view path) {
  const char* home = std::getenv("HOME");
  return home != nullptr && path.starts_with("~/") ? std::string(home).append(path.substr(1))
                                                   : std::string(path);
}

}  // namespace accsh::shell
