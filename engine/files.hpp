// Reads source files, and keeps a sandboxed script's includes within the folders that the host has named.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace accsh::engine {

/// Throws a `Fault` if the file cannot be read.
std::string read_source(const std::string& path);

/// The same for all paths that lead to one file.
std::string identity_of(const std::string& path);

class Files {
 public:
  Files(bool is_sandboxed, const std::vector<std::string>& include_paths);

  /// Until the next call, C sources can be included from the folder of this script too, if there is one.
  void set_script(const std::optional<std::string>& path);

  /// Nothing if there is no such file, or none that the script may know of.
  [[nodiscard]] std::optional<std::string> read_include(const std::string& path) const;

 private:
  [[nodiscard]] bool may_include(const std::string& path) const;

  bool is_sandboxed_;
  std::vector<std::string> open_folders_;  ///< These are free of links and end in a slash, or are empty.
  std::string script_folder_;
};

}  // namespace accsh::engine
