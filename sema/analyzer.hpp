// The way into sema: syntax trees in, a linked program in IR out.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "grammar/syntax.hpp"
#include "ir/program.hpp"
#include "support/diagnostic.hpp"

namespace accsh::sema {

struct Input {
  const grammar::Unit* unit = nullptr;  ///< Need not outlive `analyze`.

  /// The unit goes on in the one file scope that lasts from call to call, as the main file and each entry of
  /// a REPL do, and may redefine what an earlier call defined. Otherwise it is a file with a scope of its
  /// own.
  bool continues = true;
};

/// What one call added, beside the new tails of `Program::functions` and `Program::globals`.
struct Addition {
  /// To be called once each, in this order, when the new globals exist. They take and return nothing.
  std::vector<ir::Function*> start_up;

  /// Functions of earlier calls that have a new body, or their first, under their old index.
  std::vector<ir::Function*> redefined;
};

/// Builds one program, all at once or entry by entry. `Program::functions` may hold functions that are
/// only declared; no code names those.
class Analyzer {
 public:
  Analyzer(ir::Program& program, const ir::Library& library);
  ~Analyzer();
  Analyzer(const Analyzer&) = delete;
  Analyzer& operator=(const Analyzer&) = delete;

  /// Checks, lowers and links `inputs`; give all the files of a program in one call, in the order in which
  /// their top-level statements run. After errors it gives nothing and leaves no trace.
  [[nodiscard]] std::optional<Addition> analyze(std::span<const Input> inputs, Diagnostics& diagnostics);

  /// Undoes the last `analyze`, for when a later stage refuses what it added.
  void roll_back();

  /// What the lasting file scope, or else any file's external name, has defined as `name`; or null.
  [[nodiscard]] ir::Function* find_function(std::string_view name) const;
  [[nodiscard]] ir::Variable* find_variable(std::string_view name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace accsh::sema
