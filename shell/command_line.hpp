// What the command line asks for.
#pragma once

#include <accsh/accsh.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/tooling.hpp"
#include "shell/console.hpp"

namespace accsh::shell {

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Request {
  std::string answer;  ///< Of `--help` or `--version`, which ask for nothing else.

  Options options;
  engine::Instruments instruments;
  std::vector<std::string> other_files;  ///< `--with`
  std::optional<std::string> code;       ///< `-e`
  std::optional<std::string> file;
  std::vector<engine::Source> linked;  ///< Stands for `file`, in a program that `accsh-cc` has made.
  std::optional<engine::Emission> emission;
  std::optional<std::string> trace_file;
  bool checks_syntax_only = false;

  [[nodiscard]] bool wants_repl() const { return !file && !code; }
};

/// Throws `UsageError`. Sets up `console`, to which the request's callbacks write, as soon as it can.
Request parse_command_line(int argc, const char* const* argv, Console& console);

}  // namespace accsh::shell
