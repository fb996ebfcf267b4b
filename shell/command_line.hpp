// What the command line asks for.
#pragma once

#include <accsh/accsh.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/tooling.hpp"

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
  std::optional<engine::Emission> emission;

  [[nodiscard]] bool wants_repl() const { return !file && !code; }
};

/// Throws `UsageError`.
Request parse_command_line(int argc, const char* const* argv);

}  // namespace accsh::shell
