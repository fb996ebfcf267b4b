// The read-eval-print loop: gathers lines into entries, and runs them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "engine/tooling.hpp"
#include "shell/console.hpp"
#include "shell/repl/ctrl_c.hpp"
#include "shell/repl/input.hpp"
#include "shell/repl/journal.hpp"

namespace accsh::shell {

/// How the engine came to be, so that `:reset` can do it again.
struct Origin {
  std::function<void()> remake_engine;  ///< In the same place.
  std::span<const engine::Source> sources;
};

/// A session, as the loop and the commands share it.
struct Repl {
  /// Runs an entry, unless it wants more, and notes it in the journal. Throws `Error`.
  engine::Reply::Wants enter(const std::string& entry, engine::Patience patience);

  engine::Tooling& engine;
  const Console& console;
  Origin origin;

  CtrlC ctrl_c{engine};
  Input input{ctrl_c, [this](std::string_view line) { return complete(line, engine); }};
  Journal journal;
  bool is_timing = false;  ///< The next entry.
  std::optional<int> exit_status;
};

/// Runs entries from standard input until it ends or one calls `exit`, and gives the exit status.
int run_repl(engine::Tooling& engine, const Console& console, Origin origin);

}  // namespace accsh::shell
