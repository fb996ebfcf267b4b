#include "cc/compile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <functional>

#include "cc/warnings.hpp"

namespace accsh::cc {
namespace {

/// A source on disk, which notes in a unit all that is read for it.
class Recording {
 public:
  Recording(const Command& command, const std::string& path)
      : unit{.name = path == "-" ? "<stdin>" : path,
             .reading = command.reading,
             .is_fast_math = command.is_fast_math,
             .is_for_cpu = command.is_for_cpu,
             .wants_info = command.wants_info} {
    unit.files[unit.name] = read_whole(path);
  }

  [[nodiscard]] engine::Source source() {
    auto options = std::make_shared<ReaderOptions>(unit.reading);
    options->read_file = [this](const std::string& path) -> std::optional<std::string> {
      std::error_code error;
      if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
      const auto [entry, is_new] = unit.files.try_emplace(path);
      if (is_new) entry->second = read_whole(headers.emplace_back(path));
      return entry->second;
    };
    return {.name = unit.name, .text = unit.files.at(unit.name), .own_options = std::move(options)};
  }

  Unit unit;
  std::vector<std::string> headers;  ///< In the order of their first reading.
};

/// Otherwise `__DATE__` and `__TIME__` would tell when the program runs.
void fix_the_time(Unit& unit) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  for (const auto& [name, format] :
       {std::pair("__DATE__", "\"%b %e %Y\""), std::pair("__TIME__", "\"%T\"")}) {
    const auto has_name = [name = name](const auto& file) {
      return file.second.find(name) != std::string::npos;
    };
    if (std::ranges::none_of(unit.files, has_name)) continue;
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), format, &parts);
    unit.reading.macros.insert(unit.reading.macros.begin(), {fmt::format("{}={}", name, text.data())});
  }
}

std::string own_name(const std::string& source, const char* extension) {
  return std::filesystem::path(source).filename().replace_extension(extension);
}

std::string rule_for(const Command& command, const std::string& source, std::vector<std::string> headers) {
  const Dependencies& wanted = command.dependencies;
  if (!wanted.has_system_headers) std::erase_if(headers, is_system_header);

  std::string rule;
  for (const std::string& target : wanted.targets) rule += (rule.empty() ? "" : " ") + target;
  if (rule.empty())
    rule = quoted_for_make(command.goal == Command::Goal::preprocessed ? own_name(source, "o")
                                                                       : object_path(command, source));
  rule += source == "-" ? ":" : ": " + quoted_for_make(source);
  for (const std::string& header : headers) rule += " \\\n " + quoted_for_make(header);
  rule += '\n';
  if (!wanted.has_phony_targets) return rule;
  for (const std::string& header : headers) rule += quoted_for_make(header) + ":\n";
  return rule;
}

void write_rule(const Command& command, const std::string& source, const std::vector<std::string>& headers) {
  if (!command.dependencies.is_wanted) return;
  std::string file = command.dependencies.file;
  if (file.empty()) file = std::filesystem::path(object_path(command, source)).replace_extension("d");
  write_whole(file, rule_for(command, source, headers));
}

}  // namespace

Options checking_options(MessageCallback show) {
  Options options{.device = Device::interp, .sandboxed = false};
  options.on_message = std::move(show);
  return options;
}

Unit compile(const Command& command, const std::string& path, const shell::Console& console) {
  Recording recording(command, path);
  Warnings warnings(command, console);
  recording.unit.summary = engine::Tooling(checking_options(std::bind_front(&Warnings::show, &warnings)), {})
                               .check_alone(recording.source());
  warnings.conclude();
  fix_the_time(recording.unit);
  write_rule(command, path, recording.headers);
  return std::move(recording.unit);
}

std::string preprocess(const Command& command, const std::string& path, const shell::Console& console) {
  Recording recording(command, path);
  Warnings warnings(command, console);
  std::string text = engine::Tooling(checking_options(std::bind_front(&Warnings::show, &warnings)), {})
                         .preprocess(recording.source(), command.marks_lines);
  warnings.conclude();
  const Dependencies& wanted = command.dependencies;
  if (wanted.is_only_output && wanted.file.empty()) return rule_for(command, path, recording.headers);
  write_rule(command, path, recording.headers);
  return wanted.is_only_output ? "" : text;
}

std::string object_path(const Command& command, const std::string& source) {
  return command.output.empty() ? own_name(source, "o") : command.output;
}

}  // namespace accsh::cc
