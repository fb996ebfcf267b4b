// Files that the library reads or writes whole, by name. Here the sandbox is obeyed, and a failure is a
// fault.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "stdlib/checked.hpp"

namespace accsh::stdlib {

/// Owns a file descriptor.
class Descriptor {
 public:
  /// Takes what `open` gave, and throws if that failed.
  explicit Descriptor(int number);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

class InputFile {
 public:
  InputFile(const Call& call, const std::string& path);

  /// Gives fewer bytes than asked for only at the end.
  std::size_t read(char* to, std::size_t bytes);
  std::string read_all();

  /// A pipe has none.
  [[nodiscard]] std::optional<std::uint64_t> size() const;

 private:
  const Call& call_;
  Descriptor descriptor_;
};

using WriteBytes = std::function<void(std::string_view)>;

// A `Fault` with no place that leaves `use` or `produce` gets that of the call, and the name of the file.

void load_file(const Call& call, Pointer path, const std::function<void(InputFile&)>& use);

/// A regular file is replaced at once and whole, or else stays as it was. It keeps its permissions, and links
/// that lead to it. Anything else, such as /dev/stdout, is written to.
void save_file(const Call& call, Pointer path, const std::function<void(const WriteBytes&)>& produce);

}  // namespace accsh::stdlib
