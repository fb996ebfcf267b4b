// What objects, shared libraries and executables hold, and their one form in a file.
//
// Code is made when a program runs, so a unit is its source: the text of each file that was read, and the
// flags that it was read by. To read it again gives the same tokens, with the same files and lines.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/tooling.hpp"

namespace accsh::cc {

struct Unit {
  std::string name;
  std::map<std::string, std::string> files;  ///< By the paths that led to them; `name` is one.
  ReaderOptions reading;                     ///< Without `read_file`.
  engine::Summary summary;
  bool is_fast_math = false;
  bool is_for_cpu = false;
  bool wants_info = false;

  [[nodiscard]] engine::Source source() const;
};

struct Product {
  std::vector<Unit> units;
  bool is_library = false;  ///< A link takes it only if it needs one of its names.

  /// Native ones, as accsh's `-l` and `-L` take them.
  std::vector<std::string> libraries, library_folders;
};

std::string encode(const Product& product);

/// Nothing if `bytes` are not of this form. Throws `shell::UsageError`, about the file `name`, if another
/// build of accsh made them or they are damaged.
std::optional<Product> decode(std::string_view bytes, const std::string& name);

/// These throw `shell::UsageError`. The path `-` stands for standard input or output.
std::string read_whole(const std::string& path);
void write_whole(const std::string& path, std::string_view bytes, bool is_executable = false);

}  // namespace accsh::cc
