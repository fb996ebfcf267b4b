#include "shell/repl.hpp"

#include <unistd.h>

#include <cstdio>
#include <string>

#include "shell/streams.hpp"

namespace accsh::shell {
namespace {

/// The next line with its ending; empty at the end of input. It shares `stdin` with the script.
std::string read_line() {
  std::string line;
  for (int c = std::getchar(); c != EOF; c = std::getchar()) {
    line += static_cast<char>(c);
    if (c == '\n') break;
  }
  return line;
}

/// An error is reported, and the entry counts as done.
engine::Reply enter(engine::Tooling& engine, const std::string& entry, bool may_continue) {
  try {
    return engine.enter(entry, may_continue ? engine::Patience::for_rest : engine::Patience::none);
  } catch (const Error& error) {
    print_report(error.what());
    return {};
  }
}

}  // namespace

int run_repl(engine::Tooling& engine) {
  const bool prompts = isatty(STDIN_FILENO) != 0;
  std::string entry;
  for (bool has_input = true; has_input;) {
    if (prompts) print_report(entry.empty() ? "acc> " : "...> ");
    const std::string line = read_line();
    has_input = !line.empty();
    entry += line;

    const engine::Reply reply = enter(engine, entry, has_input);
    std::fflush(stdout);
    if (reply.exit_status) return engine.finish(*reply.exit_status);
    if (reply.wants == engine::Reply::Wants::nothing) entry.clear();
  }
  if (prompts) print_report("\n");
  return engine.finish(0);
}

}  // namespace accsh::shell
