// Source files, and positions in them.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace accsh {

/// A place in a source file. For a token that a macro made, it is where the outermost macro was used.
struct Location {
  std::uint32_t file = 0;       ///< 0: no place.
  std::uint32_t line = 0;       ///< From 1.
  std::uint32_t column = 0;     ///< From 1, in bytes.
  std::uint32_t expansion = 0;  ///< The innermost macro expansion that made the token; 0: none.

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
};

/// Every text that an engine has read. Texts never move, so views of them stay valid.
class Sources {
 public:
  /// Keeps `text`, less a byte-order mark, and gives its number.
  std::uint32_t add(std::string name, std::string text, bool is_library = false);
  std::uint32_t add_expansion(Expansion expansion);

  [[nodiscard]] const SourceFile& file(std::uint32_t number) const { return files_[number - 1]; }
  [[nodiscard]] const Expansion& expansion(std::uint32_t number) const { return expansions_[number - 1]; }

  /// The line that holds `where`, without its line ending.
  [[nodiscard]] std::string_view line(Location where) const;

 private:
  std::deque<SourceFile> files_;
  std::vector<Expansion> expansions_;
};

/// Something in the program that can fail at run time, and what a message calls it.
struct Site {
  Location where;
  std::string name;  ///< As written: `a`, `land.heights`, `table[r]`, or a function's name.
};

}  // namespace accsh
