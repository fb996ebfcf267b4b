#include "stdlib/data/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <charconv>

#include "stdlib/utf8.hpp"
#include "support/diagnostic.hpp"

namespace accsh::stdlib::data {
namespace {

constexpr std::string_view no_break_space = "\u00A0";

bool is_blank(char letter) { return static_cast<std::uint8_t>(letter) <= ' '; }

char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 'a' - 'A') : letter;
}

bool is_utf8(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (static_cast<std::uint8_t>(text[at]) < 0x80) continue;
    const auto decoded = utf8::decode(text.substr(at));
    if (!decoded) return false;
    at += decoded->bytes - 1;
  }
  return true;
}

/// What the encoding has no character for is left out: it can be no part of a number.
std::string to_utf8(std::string& bytes, const char* encoding) {
  std::string text(3 * bytes.size(), '\0');
  iconv_t converter = ::iconv_open("UTF-8//IGNORE", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw Fault(Kind::file, {}, "this system cannot read {}; save the file as UTF-8", encoding);
  char *from = bytes.data(), *to = text.data();
  std::size_t unread = bytes.size(), room = text.size();
  for (std::size_t before = 0; unread != 0 && unread != before;) {
    before = unread;
    ::iconv(converter, &from, &unread, &to, &room);
  }
  ::iconv_close(converter);
  if (unread != 0) throw Fault(Kind::file, {}, "it is cut short within a character of {}", encoding);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string_view trim(std::string_view text) {
  do {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  } while (take_prefix(text, no_break_space) || take_suffix(text, no_break_space));
  return text;
}

bool take_prefix(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word)) return false;
  text.remove_prefix(word.size());
  return true;
}

bool take_suffix(std::string_view& text, std::string_view word) {
  if (!text.ends_with(word)) return false;
  text.remove_suffix(word.size());
  return true;
}

bool same_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::wstring letters = utf8::widen(text.substr(0, 4 * longest + 1));
  if (letters.size() > longest) letters.replace(longest, std::wstring::npos, 3, L'.');
  std::ranges::replace_if(letters, [](wchar_t letter) { return letter < ' '; }, ' ');
  return fmt::format("'{}'", utf8::narrow(letters));
}

std::string decode_text(std::string bytes) {
  constexpr std::string_view byte_order_mark = "\uFEFF";
  constexpr std::size_t glance = 64;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return to_utf8(bytes, "UTF-16");
  if (bytes.size() > 3 && bytes[1] == 0 && bytes[3] == 0) return to_utf8(bytes, "UTF-16LE");
  const auto is_binary = [](char letter) { return letter > 0 && letter < '\t'; };
  if (std::ranges::any_of(std::string_view(bytes).substr(0, glance), is_binary))
    throw Fault(Kind::file, {}, "it is not text; if it is a workbook or compressed, save it as plain CSV");
  if (bytes.starts_with(byte_order_mark)) bytes.erase(0, byte_order_mark.size());
  if (!is_utf8(bytes)) return to_utf8(bytes, "CP1252");
  return bytes;
}

}  // namespace accsh::stdlib::data
