#include "support/source.hpp"

#include <utility>

namespace accsh {

std::uint32_t Sources::add(std::string name, std::string text, bool is_library) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  // As in gcc, a carriage return alone ends a line too.
  for (std::size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  files_.push_back({std::move(name), std::move(text), is_library});
  return static_cast<std::uint32_t>(files_.size());
}

std::uint32_t Sources::add_expansion(Expansion expansion) {
  expansions_.push_back(std::move(expansion));
  return static_cast<std::uint32_t>(expansions_.size());
}

std::string_view Sources::line(Location where) const {
  std::string_view rest = file(where.file).text;
  for (std::uint32_t number = 1; number < where.line; ++number) {
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  return rest.substr(0, rest.find_first_of("\r\n"));
}

}  // namespace accsh
