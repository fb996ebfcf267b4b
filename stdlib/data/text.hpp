// Small jobs on the text of data files. None depends on the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace accsh::stdlib::data {

constexpr std::string_view decimal_digits = "0123456789";

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Takes blanks, control characters and no-break spaces off both ends.
std::string_view trim(std::string_view text);

/// These take `word` off `text`, if it is there.
bool take_prefix(std::string_view& text, std::string_view word);
bool take_suffix(std::string_view& text, std::string_view word);

bool same_but_for_case(std::string_view a, std::string_view b);

/// The value of text that is all digits.
std::optional<std::uint64_t> whole_number(std::string_view text);

/// The start of `text`, in quotes and fit for one line of a message.
std::string excerpt(std::string_view text);

/// A file without its byte-order mark, converted to UTF-8 if the mark says UTF-16. Other bytes stay as they
/// are, since numbers are ASCII. Throws a `Fault` if it is no text.
std::string decode_text(std::string bytes);

}  // namespace accsh::stdlib::data
