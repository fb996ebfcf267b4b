#include "shell/repl/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>

#include "shell/command_line.hpp"
#include "shell/repl/repl.hpp"
#include "shell/repl/text.hpp"
#include "shell/streams.hpp"

namespace accsh::shell {
namespace {

std::string_view placeholder(Argument argument) {
  switch (argument) {
    case Argument::file: return "FILE";
    case Argument::name: return "[NAME]";
    case Argument::function: return "[FUNCTION]";
    case Argument::device: return "[DEVICE]";
    case Argument::code: return "[CODE]";
    case Argument::plot: return "EXPR [FILE]";
    case Argument::none: break;
  }
  return "";
}

std::string to_path(std::string_view argument) {
  const bool is_quoted = argument.size() > 1 && argument.starts_with('"') && argument.ends_with('"');
  return expand_home(is_quoted ? argument.substr(1, argument.size() - 2) : argument);
}

void help(Repl& repl, std::string_view name) {
  if (!name.empty()) return print(repl.engine.help(name));
  print(
      "Enter C with OpenACC directives. An expression with no ';' prints its value, and any name can be\n"
      "defined again. Tab completes, Ctrl-R searches the history, Ctrl-C stops an entry, and Ctrl-D "
      "leaves.\n\n");
  for (const Command& command : commands())
    print(fmt::format("  {:20}{}\n", fmt::format("{} {}", command.name, placeholder(command.argument)),
                      command.help));
}

void run_program(Repl& repl, const std::string& path) {
  const engine::Source file{path};
  // The end of a program is not that of the session.
  const int status = repl.engine.finish(repl.engine.run({&file, 1}).value_or(0));
  if (status != 0) print_report(fmt::format("'{}' ended with the status {}\n", file.name, status));
  repl.journal.add_program(std::filesystem::absolute(file.name));
}

/// An entry may need what one that faulted had defined, and that one was not saved. The rest is worth having.
void replay(Repl& repl, const std::string& entry) {
  try {
    if (const auto program = Journal::program_of(entry)) return run_program(repl, *program);
    repl.enter(entry, engine::Patience::none);
  } catch (const Error& error) {
    if (error.kind() == "interrupted") throw;
    repl.console.show(error);
  }
}

void load(Repl& repl, std::string_view argument) {
  const std::string path = to_path(argument);
  const auto entries = Journal::load(path);
  if (!entries) return run_program(repl, path);
  for (auto entry = entries->begin(); entry != entries->end() && !repl.exit_status; ++entry)
    replay(repl, *entry);
}

void save(Repl& repl, std::string_view argument) {
  repl.journal.save(to_path(argument));
  const std::size_t count = repl.journal.size();
  print(fmt::format("saved {} {}\n", count, count == 1 ? "entry" : "entries"));
}

void list_definitions(Repl& repl, std::string_view /*argument*/) {
  std::vector<engine::Definition> definitions = repl.engine.definitions();
  if (definitions.empty()) return print("nothing is defined\n");
  std::ranges::stable_sort(definitions, {}, &engine::Definition::is_function);
  std::size_t width = 0;
  for (const engine::Definition& definition : definitions) width = std::max(width, definition.name.size());
  for (const engine::Definition& each : definitions) {
    print(fmt::format("{:{}}  {}{}", each.name, width, each.type, each.is_function ? "\n" : " = "));
    if (!each.is_function) repl.engine.enter(each.name, engine::Patience::none);
  }
}

void print_regions(const std::string& text, std::string_view function) {
  if (!text.empty()) return print(text);
  print(function.empty() ? "no compute region has been entered\n"
                         : fmt::format("'{}' has no compute region\n", function));
}

void time_entry(Repl& repl, std::string_view code) {
  repl.is_timing = true;
  if (!code.empty()) repl.input.put_back(fmt::format("{}\n", code));
}

/// The formats that `accsh_plot` refuses count too, so that it gets to say why.
bool is_picture_name(std::string_view path) {
  constexpr auto endings = std::to_array<std::string_view>(
      {".png", ".PNG", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".bmp"});
  return std::ranges::any_of(endings, [&](std::string_view ending) { return path.ends_with(ending); });
}

/// Takes a last word that names a picture off `line`, unless it is an operand, as in `a, s.png`.
std::optional<std::string> take_picture_name(std::string_view& line) {
  const bool is_quoted = line.size() > 1 && line.ends_with('"');
  const std::size_t start = is_quoted ? line.rfind('"', line.size() - 2) : line.find_last_of(blanks) + 1;
  if (start == 0 || start == std::string_view::npos) return std::nullopt;
  std::string path = to_path(line.substr(start));
  const std::string_view before = trim(line.substr(0, start));
  if (!is_picture_name(path) || before.find_last_of(",+-*/") + 1 == before.size()) return std::nullopt;
  line = before;
  return path;
}

std::string string_literal(std::string_view text) {
  std::string literal(1, '"');
  for (const char letter : text) literal.append(letter == '"' || letter == '\\' ? "\\" : "") += letter;
  return literal += '"';
}

void plot(Repl& repl, std::string_view arrays) {
  constexpr std::string_view examples = "as in ':plot y' or ':plot x, y, n out.png'";
  if (arrays.empty()) throw UsageError(fmt::format(":plot needs an array, {}", examples));
  const std::optional<std::string> path = take_picture_name(arrays);
  try {
    repl.engine.enter(fmt::format("accsh_plot({}, {});", path ? string_literal(*path) : "0", arrays),
                      engine::Patience::none);
  } catch (const Error& error) {
    // The error shows a call that the user has not typed.
    if (error.kind() != "syntax" && error.kind() != "usage") throw;
    repl.console.show(error);
    return repl.console.report(
        fmt::format("note: :plot takes arrays, then a blank and a .png file, {}\n", examples));
  }
  if (path) print(fmt::format("saved {}\n", *path));
}

void choose_device(Repl& repl, std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Device>, 4> devices{
      {{"auto", Device::automatic}, {"gpu", Device::gpu}, {"cpu", Device::cpu}, {"interp", Device::interp}}};
  if (!name.empty()) {
    const auto* found = std::ranges::find(devices, name, &std::pair<std::string_view, Device>::first);
    if (found == devices.end())
      throw UsageError(fmt::format(":device takes auto, gpu, cpu or interp, not '{}'", name));
    repl.engine.change_device(found->second);
  }
  print(repl.engine.device());
}

void reset(Repl& repl, std::string_view /*argument*/) {
  {
    const CtrlC::Pause pause(repl.ctrl_c);
    repl.origin.remake_engine();
  }
  repl.journal.clear();
  repl.engine.run(repl.origin.sources);
}

constexpr auto table = std::to_array<Command>({
    {":help", Argument::name, "show this, or a function's prototype and purpose", help},
    {":load", Argument::file, "run a program or a saved session, and keep what it defines", load},
    {":save", Argument::file, "write the entries that have worked", save},
    {":vars", Argument::none, "list the variables with their values, and the functions", list_definitions},
    {":plot", Argument::plot, "draw an array as lines or a heat map, here or in a .png file", plot},
    {":present", Argument::none, "list the data on the device",
     [](Repl& repl, std::string_view) { print(repl.engine.present()); }},
    {":info", Argument::function, "say how the loops of a function, or the latest regions, were mapped",
     [](Repl& repl, std::string_view name) { print_regions(repl.engine.info(name), name); }},
    {":ptx", Argument::function, "print their GPU code",
     [](Repl& repl, std::string_view name) { print_regions(repl.engine.ptx(name), name); }},
    {":time", Argument::code, "run this code, or else the next entry, and say how long it took", time_entry},
    {":device", Argument::device, "show the device, or change to auto, gpu, cpu or interp", choose_device},
    {":reset", Argument::none, "forget all definitions and data", reset},
    {":quit", Argument::none, "leave", [](Repl& repl, std::string_view) { repl.exit_status = 0; }},
});

}  // namespace

std::span<const Command> commands() { return table; }

const Command* find_command(std::string_view name) {
  const auto begins_so = [&](const Command& command) { return command.name.starts_with(name); };
  return std::ranges::count_if(table, begins_so) == 1 ? std::ranges::find_if(table, begins_so) : nullptr;
}

void obey_command(Repl& repl, std::string_view line) {
  const std::string_view name = take_word(line);
  const std::string_view argument = trim(line);
  const Command* command = find_command(name);
  if (command == nullptr) throw UsageError(fmt::format("there is no command '{}'; :help lists them", name));
  if (command->argument == Argument::none && !argument.empty())
    throw UsageError(fmt::format("{} takes nothing after it", command->name));
  if (command->argument == Argument::file && argument.empty())
    throw UsageError(fmt::format("{} needs the name of a file", command->name));
  command->run(repl, argument);
}

}  // namespace accsh::shell
