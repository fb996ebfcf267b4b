#include "stdlib/utf8.hpp"

#include <bit>
#include <cstdint>

namespace accsh::stdlib::utf8 {
namespace {

constexpr wchar_t replacement = 0xFFFD;

bool is_valid(wchar_t letter) {
  return letter >= 0 && letter <= 0x10FFFF && (letter < 0xD800 || letter > 0xDFFF);
}

std::size_t encoded_length(wchar_t letter) {
  return letter < 0x80 ? 1 : letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4;
}

}  // namespace

std::size_t sequence_length(char lead) {
  const auto ones = static_cast<std::size_t>(std::countl_one(static_cast<std::uint8_t>(lead)));
  if (ones == 0) return 1;
  return ones >= 2 && ones <= 4 ? ones : 0;
}

std::optional<Decoded> decode(std::string_view text) {
  const std::size_t bytes = text.empty() ? 0 : sequence_length(text.front());
  if (bytes == 0 || bytes > text.size()) return std::nullopt;
  wchar_t letter = static_cast<std::uint8_t>(text.front()) & (0xFF >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if ((byte & 0xC0) != 0x80) return std::nullopt;
    letter = letter << 6 | (byte & 0x3F);
  }
  if (!is_valid(letter) || encoded_length(letter) != bytes) return std::nullopt;
  return Decoded{letter, bytes};
}

std::wstring widen(std::string_view text) {
  std::wstring wide;
  while (!text.empty()) {
    const Decoded next = decode(text).value_or(Decoded{replacement, 1});
    wide += next.letter;
    text.remove_prefix(next.bytes);
  }
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes;
  for (const wchar_t given : text) {
    const wchar_t letter = is_valid(given) ? given : replacement;
    std::size_t following = encoded_length(letter) - 1;
    const int marker = following == 0 ? 0 : 0xFF80 >> following;
    bytes += static_cast<char>(marker | letter >> (6 * following));
    while (following-- > 0) bytes += static_cast<char>(0x80 | (letter >> (6 * following) & 0x3F));
  }
  return bytes;
}

}  // namespace accsh::stdlib::utf8
