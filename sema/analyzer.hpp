// The way into sema: syntax trees in, a linked program in IR out.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/syntax.hpp"
#include "ir/native.hpp"
#include "ir/tracer.hpp"
#include "support/diagnostic.hpp"

namespace accsh::sema {

struct Input {
  const grammar::Unit* unit = nullptr;  ///< Need not outlive `analyze`.

  /// The unit goes on in the one file scope that lasts from call to call, as the main file and each entry of
  /// a REPL do, and may redefine what an earlier call defined. Otherwise it is a file with a scope of its
  /// own.
  bool continues = true;

  /// Of a unit that continues and was read from a file: the same for each load of it. It keeps its own
  /// `static` names, which other units see unless they declare the same.
  std::string file;
};

/// A global whose memory a native library has.
struct NativeVariable {
  ir::Variable* variable = nullptr;
  std::uint64_t address = 0;
};

/// What one call added to the program, or changed in it.
struct Addition {
  /// To be called once each, in this order, when the new globals exist. They take and return nothing.
  std::vector<ir::Function*> start_up;

  std::vector<ir::Function*> defined;        ///< Each function that got a body, the start-up functions too.
  std::vector<ir::Variable*> globals;        ///< Those that are new.
  std::vector<ir::Variable*> reinitialized;  ///< Older globals that the start-up functions give a new value.
  std::vector<NativeVariable> natives;       ///< They are among `globals` too.

  std::vector<ir::Function*>
      redefined;          ///< Those of `defined` that are older, and have a new body under the old index.
  bool replaces = false;  ///< An older name stands for something else.
  bool overturns_premises = false;  ///< Older plans may be wrong now: see sema/redefinition.hpp.
};

/// The external names of one file, by which a linker chooses among the members of an archive.
struct Externals {
  std::set<std::string> defined;
  std::set<std::string> needed;  ///< The library's too, which a program may replace.
};

/// A function or a variable that the lasting scope has a name for.
struct Named {
  const ir::Function* function = nullptr;
  const ir::Variable* variable = nullptr;
};

/// Whether an error says only that something is declared and used, but not yet defined.
bool is_about_missing_definition(const Diagnostic& error);

/// Builds one program, all at once or entry by entry. `Program::functions` may hold functions that are
/// only declared; no code names those.
class Analyzer {
 public:
  /// `natives` is null if the program has no native libraries.
  Analyzer(ir::Program& program, const ir::Library& library, ir::NativeLinker* natives);
  ~Analyzer();
  Analyzer(const Analyzer&) = delete;
  Analyzer& operator=(const Analyzer&) = delete;

  /// Checks, lowers and links `inputs`; give all the files of a program in one call, in the order in which
  /// their top-level statements run. After errors it gives nothing and leaves no trace.
  [[nodiscard]] std::optional<Addition> analyze(std::span<const Input> inputs, Diagnostics& diagnostics);

  /// Checks one file without the rest of its program. What it adds cannot be planned or run.
  [[nodiscard]] Externals analyze_alone(const grammar::Unit& unit, Diagnostics& diagnostics);

  /// Undoes the last `analyze`, for when a later stage refuses what it added.
  void roll_back();

  /// What the lasting file scope, or else any file's external name, has defined as `name`; or null.
  [[nodiscard]] ir::Function* find_function(std::string_view name) const;
  [[nodiscard]] ir::Variable* find_variable(std::string_view name) const;

  /// What the program has defined, by name. A name of a type or an enumerator stands for nothing.
  [[nodiscard]] std::map<std::string, Named> names() const;

  /// Marks all that a later source could name.
  void trace(ir::Tracer& tracer) const;

  /// Forgets all else, which is about to be freed. There is no way back from here.
  void forget_unmarked(const ir::Tracer& tracer);

  /// Sets whether a name is the host program's, which no source may define. Gives whether it was.
  bool reserve(std::string_view name, bool is_reserved);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace accsh::sema
