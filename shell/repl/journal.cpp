#include "shell/repl/journal.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "shell/command_line.hpp"
#include "shell/repl/text.hpp"

namespace accsh::shell {
namespace {

constexpr std::string_view title = "// A session of accsh. :load runs it again, entry by entry.";
constexpr std::string_view divider = "// %%";
constexpr std::string_view before_program = "#include \"";
constexpr std::string_view after_program = "\"  // :load";

}  // namespace

void Journal::add(std::string_view entry, bool shows_value) {
  entry = trim(entry);
  if (entry.empty()) return;
  const bool may_end_in_comment = entry.find("//", entry.rfind('\n') + 1) != std::string_view::npos;
  entries_.push_back(fmt::format("{}{}\n", entry, !shows_value ? "" : may_end_in_comment ? "\n;" : ";"));
}

void Journal::add_program(const std::string& path) {
  add(fmt::format("{}{}{}", before_program, path, after_program), false);
}

std::optional<std::string> Journal::program_of(std::string_view entry) {
  entry = trim(entry);
  if (!entry.starts_with(before_program)) return std::nullopt;
  entry.remove_prefix(before_program.size());
  if (!entry.ends_with(after_program)) return std::nullopt;
  entry.remove_suffix(after_program.size());
  return std::string(entry);
}

void Journal::save(const std::string& path) const {
  std::error_code error;
  if (std::filesystem::is_regular_file(path, error) && !std::filesystem::is_empty(path, error) && !load(path))
    throw UsageError(
        fmt::format("'{}' exists, and is no saved session; choose another name, or remove it", path));
  std::ofstream file(path);
  file << title << '\n';
  for (const std::string& entry : entries_) file << divider << '\n' << entry;
  file.close();
  if (!file)
    throw UsageError(fmt::format("cannot write '{}': {}", path, std::generic_category().message(errno)));
}

std::optional<std::vector<std::string>> Journal::load(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
  std::ifstream file(path);
  std::string line;
  // An editor may have put a byte-order mark before it.
  if (!std::getline(file, line) || !trim(line).ends_with(title)) return std::nullopt;
  std::vector<std::string> entries(1);
  while (std::getline(file, line)) {
    if (trim(line) == divider) {
      entries.emplace_back();
    } else {
      entries.back() += line + '\n';
    }
  }
  return entries;
}

}  // namespace accsh::shell
