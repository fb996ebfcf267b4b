// What the preprocessor and the parser share.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "grammar/arena.hpp"
#include "grammar/macro.hpp"
#include "grammar/reader.hpp"
#include "grammar/symbols.hpp"

namespace accsh::grammar {

/// The effect of a `#line`. It changes `__LINE__` and `__FILE__`; diagnostics keep to the real place.
struct LineMark {
  std::int64_t shift = 0;
  std::string quoted_file;
};

/// What a reading leaves behind, apart from symbols. It is rolled back by copying.
struct Settings {
  std::uint8_t pack = 0;
  std::vector<std::uint8_t> pushed_packs;
  std::vector<bool> may_contract{true};  ///< `FP_CONTRACT` at file scope, then within each open brace.
  std::unordered_map<const Symbol*, std::vector<Macro*>> pushed_macros;
  std::unordered_map<std::string, std::uint32_t> included_once;  ///< Each path, and the number of its text.
  std::map<std::pair<std::uint32_t, std::uint32_t>, LineMark> line_marks;  ///< By file and first line.
  std::unordered_set<std::string> library_texts;                           ///< Those already handed out.
  std::uint32_t counter = 0;
  bool has_read_options = false;

  /// The `#line` that governs `where`, or null.
  [[nodiscard]] const LineMark* line_mark(Location where) const {
    auto mark = line_marks.upper_bound({where.file, where.line});
    if (mark == line_marks.begin()) return nullptr;
    --mark;
    return mark->first.first == where.file ? &mark->second : nullptr;
  }
};

/// Lives as long as a Reader.
struct Environment {
  Sources& sources;
  const LibraryText& library;
  ReaderOptions options;
  Symbols symbols;
  std::deque<Macro> macros;  ///< Every definition so far, as one may be undefined while it is in use.
  Settings settings;
  std::uint32_t first_own_file = 0;  ///< Texts with lower numbers were read before the current one.
};

/// Lives for one reading.
struct Context {
  Environment& environment;
  Mode mode = Mode::file;
  Arena arena;
  Diagnostics diagnostics;
  std::vector<const Stmt*> library_items;
  std::size_t macro_tokens = 0;
  bool ran_out = false;  ///< The first error was that the text ended too soon.

  /// Call before reporting an error that more text could mend.
  void note_end_of_text() { ran_out = ran_out || diagnostics.error_count() == 0; }
};

}  // namespace accsh::grammar
