// Finds the file that an `#include` names.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "grammar/context.hpp"

namespace accsh::grammar {

struct HeaderName {
  std::string text;
  bool is_quoted = false;
  Location where;
};

/// `"name"` or `<name>`, if that is how `tokens` start.
std::optional<HeaderName> parse_header_name(std::span<const Token> tokens);

/// The same text for all plain spellings of one path.
std::string normal_path(const std::string& path);

class IncludeSearch {
 public:
  explicit IncludeSearch(Environment& environment) : environment_(environment) {}

  /// The header's number in the Sources, or 0. A quoted name is sought beside the file that includes it; then
  /// any name among the built-in headers, which a system's own could not replace; then in the -I directories,
  /// and the system's.
  std::uint32_t find(const HeaderName& name);

  /// For `#include_next`: the search goes on after the folder that the including file was found in.
  std::uint32_t find_next(const HeaderName& name);

  /// For `-include`, which begins in the working directory. Throws a Fault if there is no such file.
  std::uint32_t find_first_include(const std::string& name, Location where);

 private:
  std::uint32_t built_in(const std::string& name);
  std::uint32_t in_folders(std::span<const std::string> folders, const HeaderName& name);
  std::uint32_t in_system(const HeaderName& name);
  std::uint32_t on_disk(const std::string& path, const HeaderName& name);

  Environment& environment_;
  std::unordered_map<std::string, std::uint32_t> built_ins_;
  std::unordered_map<std::string, std::uint32_t> files_;
};

}  // namespace accsh::grammar
