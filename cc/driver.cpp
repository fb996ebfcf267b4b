#include "cc/driver.hpp"

#include <fmt/core.h>
#include <sys/auxv.h>
#include <sysexits.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "cc/compile.hpp"
#include "cc/executable.hpp"
#include "cc/link.hpp"
#include "shell/command_line.hpp"
#include "shell/streams.hpp"

namespace accsh::cc {
namespace {

/// What `-v` prints. CMake learns the system's folders from these lines, so they have the form of gcc's.
std::string search_report(const Command& command) {
  std::string text = version_text() + "Target: x86_64-linux-gnu\n";
  if (command.inputs.empty()) return text;

  text += "#include \"...\" search starts here:\n";
  for (const std::string& folder : command.reading.quote_directories) text += fmt::format(" {}\n", folder);
  text += "#include <...> search starts here:\n";
  for (const std::string& folder : command.reading.include_directories) text += fmt::format(" {}\n", folder);
  for (const std::string_view folder : system_header_folders) text += fmt::format(" {}\n", folder);
  text += "End of search list.\n";
  if (command.goal == Command::Goal::executable) text += " accsh-ld -L/usr/lib/x86_64-linux-gnu -L/usr/lib\n";
  return text;
}

void require_sound_output(const Command& command, std::size_t sources) {
  if (command.inputs.empty()) throw shell::UsageError("there are no input files");
  if (command.goal == Command::Goal::objects && sources > 1 && !command.output.empty())
    throw shell::UsageError(
        "'-o' cannot name the objects of several sources; leave it out, or give one source");
  for (const Input& input : command.inputs) {
    std::error_code error;
    if (std::filesystem::is_regular_file(input.name, error) &&
        std::filesystem::equivalent(input.name, command.output, error))
      throw shell::UsageError(fmt::format("the output would replace the input '{}'", input.name));
  }
}

void make(const Command& command, const shell::Console& console) {
  using Goal = Command::Goal;
  std::vector<std::string> sources;
  for (const Input& input : command.inputs) {
    if (input.kind == Input::Kind::source) {
      sources.push_back(input.name);
    } else if (input.kind == Input::Kind::file && command.goal <= Goal::objects) {
      console.warn(
          fmt::format("'{}' is not used, as nothing is linked; '-x c' makes a source of it", input.name));
    }
  }
  require_sound_output(command, sources.size());

  if (command.goal == Goal::preprocessed) {
    std::string text;
    for (const std::string& source : sources) text += preprocess(command, source, console);
    return command.output.empty() ? shell::print(text) : write_whole(command.output, text);
  }
  if (command.goal <= Goal::objects) {
    for (const std::string& source : sources) {
      const Product object{{compile(command, source, console)}};
      if (command.goal == Goal::objects) write_whole(object_path(command, source), encode(object));
    }
    return;
  }
  const Product product = link(command, console);
  const std::string output = command.output.empty() ? "a.out" : command.output;
  command.goal == Goal::executable ? write_executable(output, product) : write_whole(output, encode(product));
}

}  // namespace

bool is_called() {
  constexpr int most_links = 40;
  std::filesystem::path path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  std::error_code error;
  for (int links = 0; links < most_links && !error; ++links) {
    if (path.filename() == "accsh-cc") return true;
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return false;
}

int run_driver(int argc, const char* const* argv) {
  const shell::Console console;
  const std::span words(argv + 1, argv + argc);
  const bool runs = words.size() > 1 && words.front() == run_flag;
  try {
    if (runs) return run_executable({words.begin() + 1, words.end()});

    const Command command = parse_command(words);
    shell::print(command.answer);
    if (command.is_verbose) console.report(search_report(command));
    if (command.answer.empty() && !(command.is_verbose && command.inputs.empty())) make(command, console);
    if (std::fflush(stdout) != 0) throw shell::UsageError("standard output could not be written");
    return EXIT_SUCCESS;
  } catch (const shell::UsageError& error) {
    console.refuse(error.what());
  } catch (const Error& error) {
    console.show(error);
  }
  return runs ? EX_USAGE : EXIT_FAILURE;
}

}  // namespace accsh::cc
