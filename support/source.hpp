// Source files, and positions in them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace accsh {

/// A place in a source file. For a token that a macro made, it is where the outermost macro was used.
struct Location {
  std::uint32_t file = 0;       ///< 0: no place.
  std::uint32_t line = 0;       ///< From 1.
  std::uint32_t column = 0;     ///< From 1, in bytes.
  std::uint32_t expansion = 0;  ///< Of the file's expansions, the innermost that made the token; 0: none.

  explicit operator bool() const { return file != 0; }
  bool operator==(const Location&) const = default;
};

/// One use of a macro.
struct Expansion {
  std::string macro;
  Location definition;
  std::uint32_t parent = 0;  ///< The expansion that this use came from; 0: none.
};

struct SourceFile {
  std::string name;
  std::string text;
  bool is_library = false;  ///< Text of the built-in library, which diagnostics do not point into.
  std::vector<Expansion> expansions;
};

/// The texts that an engine has read. They never move, and their numbers rise and are never used again.
class Sources {
 public:
  /// Keeps `text`, less a byte-order mark, and gives its number.
  std::uint32_t add(std::string name, std::string text, bool is_library = false);
  std::uint32_t add_expansion(std::uint32_t file, Expansion expansion);

  /// A text that is gone reads as an empty one of the library.
  [[nodiscard]] const SourceFile& file(std::uint32_t number) const;

  /// Null for 0, and if the file is gone.
  [[nodiscard]] const Expansion* expansion(std::uint32_t file, std::uint32_t number) const;

  /// The line that holds `where`, without its line ending.
  [[nodiscard]] std::string_view line(Location where) const;

  /// The number of the latest text.
  [[nodiscard]] std::uint32_t last() const { return last_; }

  /// About how much memory the texts take.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  void keep_only(const std::function<bool(std::uint32_t)>& is_needed);

 private:
  std::unordered_map<std::uint32_t, SourceFile> files_;
  SourceFile gone_{"<replaced source>", {}, true};
  std::uint32_t last_ = 0;
  std::uint64_t bytes_ = 0;
};

struct InlinedCall;

/// Something in the program that can fail at run time, and what a message calls it.
struct Site {
  Location where;
  std::string name;  ///< As written: `a`, `land.heights`, `table[r]`, or a function's name.
  std::shared_ptr<const InlinedCall> inlined{};  ///< The call whose place its function's code has taken.
};

struct InlinedCall {
  /// A parameter whose uses read a variable of the caller. Variables are known by their declarations.
  struct Alias {
    std::string name;
    Location parameter, argument;
  };

  Site call;
  std::vector<Alias> aliases;
};

}  // namespace accsh
