// The multibyte encoding of every script. It is UTF-8 whatever the locale, which is the host's to set.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace accsh::stdlib::utf8 {

struct Decoded {
  wchar_t letter;
  std::size_t bytes;
};

/// The length of the sequence that `lead` begins; 0 if it begins none.
std::size_t sequence_length(char lead);

/// The first character of `text`, if it is whole and valid.
std::optional<Decoded> decode(std::string_view text);

/// What cannot be converted becomes U+FFFD.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

}  // namespace accsh::stdlib::utf8
