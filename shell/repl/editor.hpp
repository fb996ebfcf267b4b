// Reads lines from a terminal, with editing, history and completion. The only user of libedit.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "shell/repl/completion.hpp"

struct editline;
struct history;

namespace accsh::shell {

/// Whether standard input, which must have no buffer, could be read without waiting.
bool is_input_waiting();

class Editor {
 public:
  using Completer = std::function<Completions(std::string_view before_cursor)>;

  /// It reads the user's `~/.editrc` and the history of earlier sessions.
  explicit Editor(Completer completer);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;

  /// A line with its ending, or the lines of a recalled entry. Nothing at the end of input, and if a signal
  /// came.
  std::optional<std::string> read(std::string prompt);

  /// Adds an entry, of any number of lines, to the history.
  void remember(std::string_view entry);

 private:
  static Editor& owner_of(editline* line);
  unsigned char press_tab();

  Completer completer_;
  std::string prompt_;
  std::string history_file_;  ///< Empty if there is no place for one.
  std::unique_ptr<struct history, void (*)(struct history*)> history_;
  std::unique_ptr<editline, void (*)(editline*)> line_;
};

}  // namespace accsh::shell
