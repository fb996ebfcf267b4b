// Searches of a C string whose length is not known, in `text`: the bytes from its start to the end of its
// allocation. Each gives the offset of what it looks for or else of the terminator, and `npos` if there is
// neither. Its time follows that offset, so that splitting a long string takes linear time.
#pragma once

#include <emmintrin.h>

#include <bit>
#include <cstddef>
#include <cstring>
#include <string_view>

namespace accsh::stdlib {

constexpr std::size_t lanes = sizeof(__m128i);

/// All ones in each of 16 bytes that is `letter`.
inline __m128i bytes_with(const char* bytes, char letter) {
  return _mm_cmpeq_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes)), _mm_set1_epi8(letter));
}

/// A bit for each of those.
inline unsigned lanes_of(__m128i matching) { return static_cast<unsigned>(_mm_movemask_epi8(matching)); }
inline unsigned lanes_with(const char* bytes, char letter) { return lanes_of(bytes_with(bytes, letter)); }

/// As `strnlen`. Most strings end before a call of it would have begun.
[[gnu::always_inline]] inline std::size_t length_in(std::string_view text) {
  if (text.size() >= lanes) {
    if (const unsigned ends = lanes_with(&text.front(), '\0'))
      return static_cast<std::size_t>(std::countr_zero(ends));
  }
  return text.empty() ? 0 : ::strnlen(text.data(), text.size());
}

std::size_t find_far_letter_or_end(std::string_view text, std::size_t offset, char letter);
inline std::size_t find_letter_or_end(std::string_view text, char letter) {
  std::size_t offset = 0;
  for (; offset < 4 * lanes && offset + lanes <= text.size(); offset += lanes) {
    if (const unsigned stops = lanes_with(&text[offset], letter) | lanes_with(&text[offset], '\0'))
      return offset + static_cast<std::size_t>(std::countr_zero(stops));
  }
  return find_far_letter_or_end(text, offset, letter);
}

/// A letter that is in `set`, and one that is not.
std::size_t find_any_or_end(std::string_view text, std::string_view set);
std::size_t find_other_or_end(std::string_view text, std::string_view set);

/// `part` is not empty, and has no zero.
std::size_t find_part_or_end(std::string_view text, std::string_view part);

/// As `rfind`, for a text of known length.
std::size_t find_last_letter(std::string_view text, char letter);

}  // namespace accsh::stdlib
