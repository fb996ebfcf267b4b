// The lines that the REPL reads: from a terminal or a pipe, after any that were put back.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "shell/repl/ctrl_c.hpp"
#include "shell/repl/editor.hpp"

namespace accsh::shell {

/// It shares standard input with the script, and reads no further than it has to.
class Input {
 public:
  Input(CtrlC& ctrl_c, Editor::Completer completer);

  [[nodiscard]] bool is_terminal() const { return editor_.has_value(); }

  /// A line with its ending, or nothing at the end of input. Throws `Cancelled` at Ctrl-C.
  std::optional<std::string> read(std::string_view prompt);

  /// Whether more has come already, as it does from a file or in a paste.
  [[nodiscard]] bool has_more() const { return !put_back_.empty() || is_input_waiting(); }

  /// These lines are the next to be read.
  void put_back(std::string_view lines);

  /// The same for lines that were only looked at: from a pipe, they may be the script's to read.
  void unread(std::string_view lines);

  /// After Ctrl-C: forgets all that was typed or pasted ahead.
  void discard();

  /// Puts the lines that have been typed since the last call, and not put back, in the history as one entry.
  void end_entry();

  struct Cancelled : std::exception {};

 private:
  CtrlC& ctrl_c_;
  std::optional<Editor> editor_;
  std::deque<std::string> put_back_;
  std::string typed_;  ///< What the history does not have yet.
};

}  // namespace accsh::shell
