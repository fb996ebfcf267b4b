// The way into the front end: source text in, syntax tree out.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grammar/syntax.hpp"
#include "support/diagnostic.hpp"
#include "support/library_text.hpp"
#include "support/reader_options.hpp"
#include "support/source.hpp"

namespace accsh::grammar {

enum class Mode : std::uint8_t {
  file,
  repl,  ///< The text may stop short, and may end in an expression without `;`.
};

enum class Outcome : std::uint8_t {
  complete,
  incomplete,  ///< Only in Mode::repl: more lines may mend it. Nothing was reported.
  failed,      ///< Errors were reported.
};

struct Reading {
  Outcome outcome = Outcome::failed;
  Unit unit;  ///< Empty unless the outcome is `complete`.
};

/// Reads one translation unit: a file, or the entries of a REPL one after another, between which macros and
/// typedef names carry over. Each further file of a program takes a Reader of its own; they are cheap.
class Reader {
 public:
  Reader(Sources& sources, const LibraryText& library, ReaderOptions options);
  Reader(Reader&& other) noexcept;
  Reader& operator=(Reader&& other) noexcept;
  ~Reader();

  /// Reads the text that has the number `file` in the Sources. A reading that is not complete leaves no
  /// trace.
  [[nodiscard]] Reading read(std::uint32_t file, Diagnostics& diagnostics, Mode mode = Mode::file);

  /// Only preprocesses the text, and gives it as `cc -E` does.
  [[nodiscard]] std::string expand(std::uint32_t file, Diagnostics& diagnostics, bool marks_lines);

  /// Keeps what the last reading defined. The next `read` implies it.
  void commit();

  /// Forgets the macros and names of the last reading, and that its `Unit::library` was handed out.
  void roll_back();

  /// Makes the next reading begin without the macros and the `#pragma once` of the texts with these numbers,
  /// which it is a new version of.
  void supersede(std::uint32_t first_file, std::uint32_t last_file);

  /// Commits, and frees the spellings and macros that are of no more use. Gives the texts of those that stay.
  std::vector<std::uint32_t> compact();

  /// The program's macros.
  [[nodiscard]] std::vector<std::string> macro_names() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace accsh::grammar
