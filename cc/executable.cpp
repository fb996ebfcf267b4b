#include "cc/executable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "cc/command.hpp"
#include "shell/command_line.hpp"
#include "shell/shell.hpp"

namespace accsh::cc {
namespace {

constexpr std::string_view end_of_script = " \"$0\" \"$@\"\n";

std::string quoted_for_shell(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

/// Those that the compiler's flags stand for, then the user's, which have the last word.
std::vector<std::string> options_for(const Product& program) {
  std::vector<std::string> options;
  const char* variable = std::getenv("ACCSH_OPTIONS");
  const std::vector<std::string> given = split_words(variable != nullptr ? variable : "");

  // Fast math is for the whole program, and must not reach a file that has not asked for it.
  if (std::ranges::all_of(program.units, &Unit::is_fast_math)) options.emplace_back("--fast-math");
  const bool is_device_chosen =
      std::getenv("ACC_DEVICE_TYPE") != nullptr || std::ranges::count(given, "--check") != 0;
  if (std::ranges::any_of(program.units, &Unit::is_for_cpu) && !is_device_chosen)
    options.insert(options.end(), {"--device", "cpu"});
  for (const std::string& folder : program.library_folders) options.insert(options.end(), {"-L", folder});
  for (const std::string& library : program.libraries) options.insert(options.end(), {"-l", library});
  options.insert(options.end(), given.begin(), given.end());
  return options;
}

}  // namespace

void write_executable(const std::string& path, const Product& program) {
  const std::string runner = std::filesystem::read_symlink("/proc/self/exe").replace_filename("accsh-cc");
  write_whole(path,
              fmt::format("#!/bin/sh\nexec {} {}{}{}", quoted_for_shell(runner), run_flag, end_of_script,
                          encode(program)),
              true);
}

int run_executable(const std::vector<std::string>& arguments) {
  const std::string& path = arguments.front();
  const std::string bytes = read_whole(path);
  const std::size_t end = bytes.find(end_of_script);
  const std::optional<Product> program =
      end == std::string::npos ? std::nullopt
                               : decode(std::string_view(bytes).substr(end + end_of_script.size()), path);
  if (!program) throw shell::UsageError(fmt::format("'{}' is no program that accsh-cc has linked", path));

  std::vector<engine::Source> sources(program->units.size());
  std::ranges::transform(program->units, sources.begin(), &Unit::source);
  return shell::run_linked(std::move(sources), options_for(*program), arguments);
}

}  // namespace accsh::cc
