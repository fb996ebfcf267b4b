// Reads source files, and keeps a sandboxed script's includes within the folders that the host has named.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace accsh::engine {

class Files {
 public:
  Files(bool is_sandboxed, const std::vector<std::string>& include_paths);

  /// A file that the host names; its folder becomes open to includes. Throws a `Fault` if it cannot be read.
  std::string read_script(const std::string& path);

  /// Nothing if there is no such file, or none that the script may know of.
  [[nodiscard]] std::optional<std::string> read_include(const std::string& path) const;

 private:
  void open_folder(const std::string& path);
  [[nodiscard]] bool may_include(const std::string& path) const;

  bool is_sandboxed_;
  std::vector<std::string> open_folders_;  ///< Free of links, and ending in a slash.
};

}  // namespace accsh::engine
