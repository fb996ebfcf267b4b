#include "stdlib/text_search.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace accsh::stdlib {
namespace {

constexpr std::size_t not_found = std::string_view::npos;

/// Runs `find` on ever longer starts of the string from `offset` on. They overlap by `overlap` bytes.
template <typename Find>
std::size_t find_in_pieces(std::string_view text, std::size_t offset, std::size_t overlap, Find find) {
  constexpr std::size_t longest_step = 16384;  // So that the second reading comes from the cache.
  for (std::size_t step = 256; offset < text.size();
       offset += step, step = std::min(2 * step, longest_step)) {
    step = std::max(step, overlap);
    const std::string_view piece = text.substr(offset, step + overlap);
    const std::size_t length = ::strnlen(piece.data(), piece.size());
    if (const void* found = find(&piece.front(), length))
      return static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
    if (length < piece.size()) return offset + length;
  }
  return not_found;
}

bool begins_with(const char* bytes, std::string_view part) {
  if (part.size() > 8) return std::memcmp(bytes, part.data(), part.size()) == 0;
  return std::ranges::mismatch(part, std::string_view(bytes, part.size())).in1 == part.end();
}

std::size_t find_stop(std::string_view text, std::string_view set, bool stops_in_set) {
  // For a few letters and a short run, that is quicker than to make a table.
  if (set.size() <= 8 && text.size() >= lanes) {
    unsigned in_set = 0;
    for (const char letter : set) in_set |= lanes_with(&text.front(), letter);
    const unsigned stops = stops_in_set ? in_set | lanes_with(&text.front(), '\0') : ~in_set & 0xFFFF;
    if (stops != 0) return static_cast<std::size_t>(std::countr_zero(stops));
  }
  std::array<bool, 256> is_in_set{};
  for (const char letter : set) is_in_set[static_cast<unsigned char>(letter)] = true;
  is_in_set[0] = stops_in_set;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (is_in_set[static_cast<unsigned char>(text[offset])] == stops_in_set) return offset;
  }
  return not_found;
}

}  // namespace

std::size_t find_far_letter_or_end(std::string_view text, std::size_t offset, char letter) {
  return find_in_pieces(text, offset, 0, [&](const char* bytes, std::size_t length) {
    return std::memchr(bytes, letter, length);
  });
}

std::size_t find_any_or_end(std::string_view text, std::string_view set) {
  return set.size() == 1 ? find_letter_or_end(text, set.front()) : find_stop(text, set, true);
}

std::size_t find_other_or_end(std::string_view text, std::string_view set) {
  return find_stop(text, set, false);
}

/// Only places where the first and the last letter agree are compared. If those turn out to be many, as in a
/// text that repeats itself, `memmem` goes on in linear time.
std::size_t find_part_or_end(std::string_view text, std::string_view part) {
  const std::size_t last = part.size() - 1;
  std::size_t offset = 0;
  const auto stops_at = [&](const char* block) {
    return lanes_of((bytes_with(block, part.front()) & bytes_with(block + last, part.back())) |
                    bytes_with(block, '\0'));
  };
  for (std::size_t compared = 0; offset + last + 2 * lanes <= text.size(); offset += 2 * lanes) {
    const char* block = &text[offset];
    unsigned stops = stops_at(block) | stops_at(block + lanes) << lanes;
    if (stops != 0 && compared > 4 * offset + 1024) break;
    for (; stops != 0; stops &= stops - 1, compared += part.size()) {
      const auto lane = static_cast<std::size_t>(std::countr_zero(stops));
      if (block[lane] == '\0' || begins_with(block + lane, part)) return offset + lane;
    }
  }
  return find_in_pieces(text, offset, last, [&](const char* bytes, std::size_t length) {
    return ::memmem(bytes, length, part.data(), part.size());
  });
}

std::size_t find_last_letter(std::string_view text, char letter) {
  const void* found = ::memrchr(text.data(), letter, text.size());
  return found == nullptr ? not_found
                          : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

}  // namespace accsh::stdlib
