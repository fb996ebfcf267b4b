// The parts of a conversion in the formats of printf and scanf.
#pragma once

#include <algorithm>
#include <climits>
#include <cstddef>
#include <optional>
#include <string_view>

namespace accsh::format_text {

// Each of these takes what it reads off the front of `text`.

inline bool take(std::string_view& text, char letter) {
  if (!text.starts_with(letter)) return false;
  text.remove_prefix(1);
  return true;
}

/// A decimal number, which stops growing at INT_MAX.
inline std::optional<int> take_number(std::string_view& text) {
  std::optional<int> number;
  while (!text.empty() && text.front() >= '0' && text.front() <= '9') {
    number = static_cast<int>(std::min<long>(10L * number.value_or(0) + text.front() - '0', INT_MAX));
    text.remove_prefix(1);
  }
  return number;
}

/// A length modifier, such as `ll`.
struct Length {
  std::size_t integer_bytes = sizeof(int);
  bool is_long = false;  ///< `l`: a wide character, or for scanf a double.
  bool is_long_double = false;
};
inline Length take_length(std::string_view& text) {
  if (take(text, 'h')) return {.integer_bytes = take(text, 'h') ? 1U : 2U};
  if (take(text, 'l')) return {.integer_bytes = 8, .is_long = true, .is_long_double = take(text, 'l')};
  if (take(text, 'L') || take(text, 'q')) return {.integer_bytes = 8, .is_long_double = true};
  if (take(text, 'j') || take(text, 'z') || take(text, 'Z') || take(text, 't')) return {.integer_bytes = 8};
  return {};
}

}  // namespace accsh::format_text
