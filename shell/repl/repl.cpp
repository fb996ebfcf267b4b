#include "shell/repl/repl.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "shell/command_line.hpp"
#include "shell/repl/brackets.hpp"
#include "shell/repl/commands.hpp"
#include "shell/repl/text.hpp"
#include "shell/streams.hpp"

namespace accsh::shell {
namespace {

using engine::Patience;
using Wants = engine::Reply::Wants;

constexpr std::string_view first_prompt = "acc> ";
constexpr std::string_view next_prompt = "...> ";

/// A line of C can begin with a colon too, in the midst of a conditional expression.
bool is_command(std::string_view line) {
  return std::ranges::count(commands(), take_word(line), &Command::name) != 0;
}

/// What follows the blanks and comments at the start of `text`.
std::string_view skip_comments(std::string_view text) {
  while ((text = trim_start(text)).starts_with("//") || text.starts_with("/*")) {
    const std::string_view closer = text[1] == '/' ? "\n" : "*/";
    const std::size_t end = text.find(closer, 2);
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + closer.size());
  }
  return text;
}

/// The lines that have come already, up to the first with code in it. They are left to be read.
std::string look_ahead(Input& input) {
  std::string ahead;
  while (skip_comments(ahead).empty() && input.has_more()) {
    const std::optional<std::string> line = input.read(next_prompt);
    if (!line) break;
    ahead += *line;
  }
  input.unread(ahead);
  return ahead;
}

// In both of these, each line has its ending.

bool begins_with_else(std::string_view lines) {
  constexpr std::string_view keyword = "else";
  const std::string_view code = skip_comments(lines);
  return code.starts_with(keyword) && !is_name_character(code[keyword.size()]);
}

/// `-x`, `*p` and `(a)` could stand alone. They go on from the line before if they are indented, as is `- x`.
bool begins_with_operator(std::string_view lines) {
  const std::string_view code = skip_comments(lines);
  const auto begins_with_one_of = [&](std::string_view marks) { return code.find_first_of(marks) == 0; };
  if (code.starts_with("->") || code.starts_with("!=") || code.starts_with("&&")) return true;
  if (begins_with_one_of("/%<>=^|?,[;")) return true;
  const auto is_blank = [](char character) { return character == ' ' || character == '\t'; };
  const bool is_indented = code.size() < lines.size() && is_blank(lines[lines.size() - code.size() - 1]);
  return begins_with_one_of("+-*&(.") && (is_indented || (is_blank(code[1]) && code[0] != '('));
}

/// Gathers the lines of one entry, and runs it.
class Entry {
 public:
  Entry(Repl& repl, std::string first_line) : repl_(repl), text_(std::move(first_line)) {
    brackets_.add_line(text_);
  }

  void run() {
    try {
      if (gather()) return;
    } catch (const Error& error) {
      if (sound_length_ == 0 || error.phase() != Error::Phase::compile) throw;
    }
    // The definition has not come. What was read in the hope of it is entered afterwards, on its own.
    if (sound_length_ != 0) {
      repl_.input.put_back(std::string_view(text_).substr(sound_length_));
      text_.resize(sound_length_);
    }
    repl_.enter(text_, Patience::none);
  }

 private:
  /// Gives false if the entry has yet to be run, and can get no more lines.
  bool gather() {
    for (Wants wants{}; (wants = offer()) != Wants::nothing;) {
      if (wants == Wants::definition && sound_length_ == 0) sound_length_ = text_.size();
      const std::size_t offered = text_.size();
      do {
        if (!read_line(wants)) return false;
      } while (is_long_and_open(offered));
    }
    return true;
  }

  /// To read a pasted table again at each of its lines would take quadratic time.
  [[nodiscard]] bool is_long_and_open(std::size_t offered) const {
    constexpr std::size_t longest_short_entry = 2000;
    return offered > longest_short_entry && brackets_.are_open() && repl_.input.has_more() &&
           text_.size() < 4 * offered;
  }

  /// Nobody types an `else` before the `if` has run, but a paste or a file may have one on its next line.
  Wants offer() {
    const Wants wants =
        repl_.enter(text_, repl_.input.has_more() ? Patience::for_sequel : Patience::for_rest);
    if (wants != Wants::else_branch && wants != Wants::operation) return wants;
    const auto goes_on = wants == Wants::else_branch ? begins_with_else : begins_with_operator;
    return goes_on(look_ahead(repl_.input)) ? Wants::rest : repl_.enter(text_, Patience::for_rest);
  }

  bool read_line(Wants wants) {
    const bool is_typed = repl_.input.is_terminal() && !repl_.input.has_more();
    const std::optional<std::string> line = repl_.input.read(next_prompt);
    if (!line || (wants == Wants::definition && is_typed && trim(*line).empty())) return false;
    if (is_command(*line)) {
      repl_.input.put_back(*line);
      return false;
    }
    text_ += *line;
    brackets_.add_line(*line);
    return true;
  }

  Repl& repl_;
  std::string text_;
  Brackets brackets_;
  std::size_t sound_length_ = 0;  ///< Of the text when it first lacked only a definition, if it has.
};

/// What other prompts take for help or for leaving. As C, `exit` would only show the function's type.
bool lacks_colon(const Repl& repl, std::string_view line) {
  if (line == "exit") return true;
  return (line == "help" || line == "quit") && std::ranges::count(repl.engine.names(), line) == 0;
}

void take_turn(Repl& repl) {
  const std::optional<std::string> line = repl.input.read(first_prompt);
  if (!line) {
    if (repl.input.is_terminal()) print_report("\n");
    // Whoever pipes a program in has no chance to call its `main`.
    repl.exit_status = repl.input.is_terminal() ? 0 : repl.engine.run_unused_main().value_or(0);
  } else if (trim(*line).starts_with(':')) {
    obey_command(repl, *line);
  } else if (repl.input.is_terminal() && lacks_colon(repl, trim(*line))) {
    throw UsageError("a command begins with a colon: :quit leaves, and :help lists the others");
  } else if (!trim(*line).empty()) {
    Entry(repl, *line).run();
  }
}

/// What the terminal shows of Ctrl-C has no line ending.
void end_cancelled_line(Repl& repl) {
  repl.input.discard();
  if (repl.input.is_terminal()) print_report("\n");
}

std::string to_text(std::chrono::duration<double> time) {
  return time.count() < 1 ? fmt::format("{:.3f} ms", 1e3 * time.count())
                          : fmt::format("{:.3f} s", time.count());
}

}  // namespace

Wants Repl::enter(const std::string& entry, Patience patience) {
  const bool lacked_main = input.is_terminal() && !engine.has_main();
  const auto start = std::chrono::steady_clock::now();
  const engine::Reply reply = engine.enter(entry, patience);
  if (reply.wants != Wants::nothing) return reply.wants;
  if (std::exchange(is_timing, false))
    print(fmt::format("time: {}\n", to_text(std::chrono::steady_clock::now() - start)));
  if (lacked_main && engine.has_main()) print_report("note: main has not run; call it\n");
  journal.add(entry, reply.shows_value);
  exit_status = reply.exit_status;
  return Wants::nothing;
}

int run_repl(engine::Tooling& engine, const Console& console, Origin origin) {
  Repl repl{engine, console, std::move(origin)};
  if (repl.input.is_terminal())
    print_report("accsh " ACCSH_VERSION ": C with OpenACC. :help lists the commands.\n");
  while (!repl.exit_status) {
    try {
      take_turn(repl);
    } catch (const Error& error) {
      if (repl.ctrl_c.take()) end_cancelled_line(repl);
      repl.is_timing = false;
      console.show(error);
    } catch (const UsageError& error) {
      console.refuse(error.what());
    } catch (const Input::Cancelled&) {
      end_cancelled_line(repl);
      repl.is_timing = false;
    }
    // The code of a `:time` is one entry with its command.
    if (!repl.is_timing || !repl.input.has_more()) repl.input.end_entry();
    std::fflush(stdout);
  }
  return engine.finish(*repl.exit_status);
}

}  // namespace accsh::shell
