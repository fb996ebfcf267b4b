// What a compiler's flags say about how one source file is read.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace accsh {

/// Where installed headers are sought, after all other places.
inline constexpr std::array<std::string_view, 3> system_header_folders{
    "/usr/local/include", "/usr/include/x86_64-linux-gnu", "/usr/include"};

inline bool is_system_header(std::string_view path) {
  return std::ranges::any_of(system_header_folders,
                             [&](std::string_view folder) { return path.starts_with(folder); });
}

/// `-D text` or `-U text`.
struct MacroOption {
  std::string text;  ///< `NAME`, `NAME=VALUE` or `NAME(a)=VALUE`.
  bool undefine = false;

  bool operator==(const MacroOption&) const = default;
};

struct ReaderOptions {
  std::vector<MacroOption> macros;  ///< Applied in order.
  std::vector<std::string> include_directories;

  /// The text of the file at `path`, or nothing if there is none. It may refuse by throwing a Fault, which is
  /// reported at the `#include`. If it is empty, only built-in headers can be included.
  std::function<std::optional<std::string>(const std::string& path)> read_file;

  std::vector<std::string> quote_directories;  ///< Sought first, and only for a name in quotes.
  std::vector<std::string> first_includes;     ///< Read before the file's first line.
  bool obeys_openacc = true;                   ///< Otherwise its directives are skipped.
  bool obeys_openmp = true;
  bool may_contract = true;  ///< What `FP_CONTRACT` is until a pragma sets it.
};

}  // namespace accsh
