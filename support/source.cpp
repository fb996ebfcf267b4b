#include "support/source.hpp"

#include <utility>

namespace accsh {
namespace {

std::uint64_t bytes_of(const SourceFile& file) {
  return sizeof file + file.text.size() + file.expansions.size() * sizeof(Expansion);
}

}  // namespace

std::uint32_t Sources::add(std::string name, std::string text, bool is_library) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  // As in gcc, a carriage return alone ends a line too.
  for (std::size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  bytes_ += bytes_of(files_[++last_] = {std::move(name), std::move(text), is_library});
  return last_;
}

std::uint32_t Sources::add_expansion(std::uint32_t file, Expansion expansion) {
  const auto found = files_.find(file);
  if (found == files_.end()) return 0;
  std::vector<Expansion>& expansions = found->second.expansions;
  expansions.push_back(std::move(expansion));
  bytes_ += sizeof(Expansion);
  return static_cast<std::uint32_t>(expansions.size());
}

const SourceFile& Sources::file(std::uint32_t number) const {
  const auto found = files_.find(number);
  return found != files_.end() ? found->second : gone_;
}

const Expansion* Sources::expansion(std::uint32_t file, std::uint32_t number) const {
  const std::vector<Expansion>& expansions = this->file(file).expansions;
  return number != 0 && number <= expansions.size() ? &expansions[number - 1] : nullptr;
}

void Sources::keep_only(const std::function<bool(std::uint32_t)>& is_needed) {
  std::erase_if(files_, [&](const auto& entry) { return !is_needed(entry.first); });
  bytes_ = 0;
  for (const auto& [number, kept] : files_) bytes_ += bytes_of(kept);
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
