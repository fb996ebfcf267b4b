// What a compiler's command line asks for.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "support/reader_options.hpp"

namespace accsh::cc {

struct Input {
  enum class Kind { source, file, library };

  Kind kind = Kind::file;
  std::string name;       ///< A path, `-` for standard input, or what follows `-l`.
  bool is_whole = false;  ///< All members of an archive are linked, needed or not.
};

/// The rule for Make that lists what a source includes.
struct Dependencies {
  bool is_wanted = false;
  bool is_only_output = false;  ///< `-M`, and not `-MD`.
  bool has_system_headers = true;
  bool has_phony_targets = false;
  std::string file;
  std::vector<std::string> targets;  ///< As Make reads them.
};

struct Command {
  /// Of several that are asked for, the first here counts.
  enum class Goal { preprocessed, checked, objects, shared_library, relocatable, executable };

  Goal goal = Goal::executable;
  std::vector<Input> inputs;
  std::string output;
  std::string answer;  ///< Of `--version` and its like, which ask for nothing else.

  ReaderOptions reading{.obeys_openacc = false, .obeys_openmp = false};
  std::vector<std::string> library_folders;
  Dependencies dependencies;
  bool marks_lines = true;
  bool is_fast_math = false;
  bool is_for_cpu = false;  ///< Compute regions are to run on the host's cores.
  bool wants_info = false;
  bool is_verbose = false;
  bool is_quiet = false;
  bool are_warnings_fatal = false;
  std::map<std::string, bool> fatal_kinds;  ///< The kinds of warning that have a flag of their own.
};

/// Throws `shell::UsageError`. `words` are those after the command's name.
Command parse_command(std::span<const char* const> words);

/// Splits `text` as a shell would, but expands nothing.
std::vector<std::string> split_words(const std::string& text);

/// `path` as Make reads it.
std::string quoted_for_make(std::string_view path);

/// What `--version` prints.
std::string version_text();

}  // namespace accsh::cc
