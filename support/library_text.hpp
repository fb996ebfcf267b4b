// The built-in library as the front end sees it: C text, handed out name by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace accsh {

/// Includes are optional, so a header holds only macros. Types, functions and variables live in a scope
/// around the file's, and are parsed only if the program mentions them.
class LibraryText {
 public:
  virtual ~LibraryText() = default;

  /// The preprocessor lines of a built-in header, such as "sys/time.h".
  [[nodiscard]] virtual std::optional<std::string_view> header(std::string_view name) const = 0;

  /// A built-in header hides any other of its name, unless it yields: to one in a folder of `-I`, or to the
  /// system's too.
  enum class Yields { never, to_named_folders, to_all };
  [[nodiscard]] virtual Yields yielding(std::string_view /*header*/) const { return Yields::never; }

  /// The `#define` line of a standard macro that may be used without its header.
  [[nodiscard]] virtual std::optional<std::string_view> implicit_macro(std::string_view name) const = 0;

  /// The C declaration or definition that introduces `name`: a typedef, enumerator, function or variable,
  /// or a tag, spelled "struct tm". It may mention other library names and implicit macros, but sees no
  /// macro of the program. Names that one text introduces give that same text. A definition is weak: it
  /// serves a program that only declares the name, and yields to one that defines it.
  [[nodiscard]] virtual std::optional<std::string_view> declaration(std::string_view name) const = 0;

  /// For a standard name that accsh lacks, such as `setjmp` or `jmp_buf`: why, or what to use instead.
  [[nodiscard]] virtual std::optional<std::string_view> refusal(std::string_view /*name*/) const {
    return std::nullopt;
  }
};

}  // namespace accsh
