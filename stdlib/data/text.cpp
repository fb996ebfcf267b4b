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

std::string from_utf16(std::string& bytes) {
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw Fault(Kind::file, {}, "this system cannot read UTF-16; save the file as UTF-8");
  std::string text(2 * bytes.size(), '\0');
  char *from = bytes.data(), *to = text.data();
  std::size_t unread = bytes.size(), room = text.size();
  ::iconv(converter, &from, &unread, &to, &room);
  ::iconv_close(converter);
  text.resize(text.size() - room);
  if (unread != 0)
    throw Fault(Kind::file, {}, "line {} is not valid UTF-16", 1 + std::ranges::count(text, '\n'));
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
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) bytes = from_utf16(bytes);
  if (bytes.starts_with(byte_order_mark)) bytes.erase(0, byte_order_mark.size());
  const auto binary = std::ranges::find_if(bytes, [](char letter) { return letter >= 0 && letter < '\t'; });
  if (binary == bytes.end()) return bytes;
  throw Fault(Kind::file, {}, "line {} is not text; save the table as plain CSV in UTF-8",
              1 + std::count(bytes.begin(), binary, '\n'));
}

}  // namespace accsh::stdlib::data
