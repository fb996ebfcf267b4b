// The REPL's own commands, which begin with a colon.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace accsh::shell {

struct Repl;

enum class Argument : std::uint8_t { none, file, name, function, device, code, plot };

struct Command {
  std::string_view name;
  Argument argument;
  std::string_view help;
  void (*run)(Repl& repl, std::string_view argument);
};

std::span<const Command> commands();

/// The command of this name, or the only one that begins so; else null.
const Command* find_command(std::string_view name);

/// Throws `UsageError` and `Error`.
void obey_command(Repl& repl, std::string_view line);

}  // namespace accsh::shell
