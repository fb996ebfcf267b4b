// Reads plain decimal numbers faster than the system does, and with the same results. All else is left to it.
#pragma once

#include <cfenv>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace accsh::stdlib {

constexpr bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }
constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

inline std::size_t count_blanks(std::string_view text) {
  std::size_t count = 0;
  while (count < text.size() && is_blank(text[count])) ++count;
  return count;
}

/// The system's conversions follow the rounding mode, and those of <charconv> do not.
inline bool rounds_to_nearest() { return std::fegetround() == FE_TONEAREST; }

/// Each gives the length of the number that `text` begins with, or 0 if that is not for it to say.
template <std::integral Number>
std::size_t read_plain(std::string_view text, Number& number) {
  constexpr std::size_t most_digits = 18;  // These cannot overflow.
  const std::size_t first = text.starts_with('-') ? 1 : 0;
  std::size_t end = first;
  std::uint64_t magnitude = 0;
  for (; end < text.size() && is_digit(text[end]); ++end)
    magnitude = 10 * magnitude + static_cast<std::uint64_t>(text[end] - '0');
  number = static_cast<Number>(first == 0 ? magnitude : -magnitude);
  return end == first || end - first > most_digits ? 0 : end;
}

template <std::floating_point Number>
std::size_t read_plain(std::string_view text, Number& number) {
  if constexpr (sizeof(Number) > sizeof(double)) {
    return 0;
  } else {
    if (!rounds_to_nearest()) return 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || (number != 0 && !std::isnormal(number))) return 0;
    const auto length = static_cast<std::size_t>(end - text.data());
    // It may be the start of a hexadecimal number, or of an exponent that is cut off.
    const char next = length < text.size() ? static_cast<char>(text[length] | ' ') : ' ';
    return next == 'x' || next == 'e' ? 0 : length;
  }
}

}  // namespace accsh::stdlib
