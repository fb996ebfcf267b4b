#include "cc/command.hpp"

#include <fmt/core.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/StringSaver.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <optional>
#include <ranges>

#include "cc/idle_flags.hpp"
#include "shell/command_line.hpp"

namespace accsh::cc {
namespace {

using shell::UsageError;
using Goal = Command::Goal;

constexpr std::string_view help_text = R"(Stands in for cc, gcc and nvc. What it links runs on accsh.
Usage: accsh-cc [flags] FILE...

  -c, -E, -shared, -o FILE       what to make: objects, preprocessed text, a library; by default a.out
  -D, -U, -I, -include, -std=    as for gcc
  -M, -MD, -MF FILE, -MT TARGET  rules for Make
  -l LIB, -L DIR                 an archive of accsh-cc's objects, or a native shared library
  -fopenmp, -mp                  obey OpenMP's directives
  -fopenacc, -acc[=multicore]    obey OpenACC's
  -w, -Werror[=KIND]             show no warnings; fail after one
  -ffast-math, -Minfo            as accsh's --fast-math and --info

Flags that cannot change a result, such as -O2, -g and -Wall, are accepted; any other is an error.
A linked program takes accsh's options from ACCSH_OPTIONS, as in ACCSH_OPTIONS='--device cpu --profile'.
)";

std::vector<std::string> split_at_commas(std::string_view list) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(list, ',')) parts.emplace_back(part.begin(), part.end());
  return parts;
}

/// The words that are still to be read.
class Words {
 public:
  void put_first(const std::vector<std::string>& words) {
    words_.insert(words_.begin(), words.begin(), words.end());
  }

  /// Makes the next word the current one.
  bool advance() {
    if (words_.empty()) return false;
    current_ = std::move(words_.front());
    words_.pop_front();
    return true;
  }

  [[nodiscard]] const std::string& current() const { return current_; }
  [[nodiscard]] bool is(std::string_view patterns) const { return matches_one(patterns, current_); }

  /// What is joined to `flag`, or else the next word. Nothing if the current word is another flag.
  std::optional<std::string> value_of(std::string_view flag) {
    if (!current_.starts_with(flag)) return std::nullopt;
    if (current_.size() > flag.size()) return current_.substr(flag.size());
    if (!advance()) throw UsageError(fmt::format("'{}' needs a value after it", flag));
    return current_;
  }

 private:
  std::deque<std::string> words_;
  std::string current_;
};

/// The value of `__STDC_VERSION__`, which C89 does not have.
std::optional<std::string_view> version_of(const std::string& standard) {
  if (matches_one("c89 c90 gnu89 gnu90 iso9899:1990", standard)) return std::nullopt;
  if (matches_one("c9[9x] gnu9[9x] iso9899:1999", standard)) return "199901L";
  if (matches_one("c1[1x] gnu1[1x] iso9899:2011", standard)) return "201112L";
  if (matches_one("c1[78] gnu1[78] iso9899:201[78]", standard)) return "201710L";
  if (matches_one("c2[3x] gnu2[3x]", standard)) return "202000L";
  throw UsageError(fmt::format("'-std={}' is no standard of C, and accsh-cc compiles only C", standard));
}

class CommandParser {
 public:
  Command parse(const std::vector<std::string>& words) && {
    words_.put_first(words);
    while (words_.advance()) {
      if (read_input() || read_query() || read_dependencies() || read_goal() || read_preprocessing() ||
          read_directives() || read_arithmetic() || read_linking() || read_warnings() || read_idle())
        continue;
      throw UsageError(
          fmt::format("accsh-cc does not have the flag '{}', and a program may depend on it; leave it out "
                      "if this one does not",
                      words_.current()));
    }
    read_linker_words({});
    settle_preprocessing();
    return std::move(command_);
  }

 private:
  void aim_at(Goal goal) { command_.goal = std::min(command_.goal, goal); }

  bool read_input() {
    const std::string& word = words_.current();
    if (!word.starts_with('-') || word == "-") {
      if (!is_all_c_ && words_.is("*.cc *.cpp *.cxx *.C *.cu *.[fF] *.[fF][0-9][0-9] *.[sS]"))
        throw UsageError(fmt::format("'{}' is not C by its name, and accsh-cc compiles only C", word));
      const bool is_source = is_all_c_ || words_.is("*.[cih] *.acc -");
      add_input(is_source ? Input::Kind::source : Input::Kind::file, word);
      return true;
    }
    if (!words_.is("-x -xc -xc++ -xnone -xcpp-output")) return false;
    const std::string language = words_.value_of("-x").value_or("");
    if (!matches_one("c cpp-output none", language))
      throw UsageError(fmt::format("'-x {}' is not possible: accsh-cc compiles only C", language));
    is_all_c_ = language != "none";
    return true;
  }

  void add_input(Input::Kind kind, const std::string& name) {
    command_.inputs.push_back({kind, name, is_whole_});
  }

  bool read_query() {
    if (words_.is("--version -V")) {
      command_.answer = version_text();
    } else if (words_.is("--help")) {
      command_.answer = help_text;
    } else if (words_.is("-dumpversion -dumpfullversion")) {
      command_.answer = "12.2.0\n";
    } else if (words_.is("-dumpmachine -print-multiarch")) {
      command_.answer = "x86_64-linux-gnu\n";
    } else if (words_.is("-v --verbose")) {
      command_.is_verbose = true;
    } else if (words_.is("-w")) {
      command_.is_quiet = true;
    } else if (words_.is("-Minfo -Minfo=*")) {
      command_.wants_info = true;
    } else {
      return false;
    }
    return true;
  }

  bool read_dependencies() {
    Dependencies& rule = command_.dependencies;
    if (words_.is("-M -MM -MD -MMD")) {
      rule.is_wanted = true;
      rule.is_only_output = words_.is("-M -MM");
      rule.has_system_headers = !words_.is("-MM*");
      if (rule.is_only_output) aim_at(Goal::preprocessed);
    } else if (words_.is("-MP")) {
      rule.has_phony_targets = true;
    } else if (const auto file = words_.value_of("-MF")) {
      rule.file = *file;
    } else if (const auto target = words_.value_of("-MT")) {
      rule.targets.push_back(*target);
    } else if (const auto path = words_.value_of("-MQ")) {
      rule.targets.push_back(quoted_for_make(*path));
    } else {
      return false;
    }
    return true;
  }

  bool read_goal() {
    if (words_.is("-E")) {
      aim_at(Goal::preprocessed);
    } else if (words_.is("-fsyntax-only")) {
      aim_at(Goal::checked);
    } else if (words_.is("-c")) {
      aim_at(Goal::objects);
    } else if (words_.is("-shared")) {
      aim_at(Goal::shared_library);
    } else if (words_.is("-r")) {
      aim_at(Goal::relocatable);
    } else if (words_.is("-S")) {
      throw UsageError("'-S' is not possible, as code is made when a program runs; see accsh --emit");
    } else if (const auto output = words_.is("-openmp") ? std::nullopt : words_.value_of("-o")) {
      command_.output = *output;
    } else {
      return false;
    }
    return true;
  }

  bool read_preprocessing() {
    ReaderOptions& reading = command_.reading;
    if (const auto macro = words_.value_of("-D")) {
      reading.macros.push_back({*macro});
    } else if (const auto name = words_.value_of("-U")) {
      reading.macros.push_back({*name, true});
    } else if (const auto folder = words_.value_of("-I")) {
      reading.include_directories.push_back(*folder);
    } else if (const auto later = words_.value_of(words_.is("-isystem*") ? "-isystem" : "-idirafter")) {
      later_folders_.push_back(*later);
    } else if (const auto quoted = words_.value_of("-iquote")) {
      reading.quote_directories.push_back(*quoted);
    } else if (const auto header = words_.value_of("-include")) {
      reading.first_includes.push_back(*header);
    } else if (words_.is("-std=* --std=*")) {
      standard_ = words_.current().substr(words_.current().find('=') + 1);
    } else if (words_.is("-ansi -c89 -c99 -c11 -c17")) {
      standard_ = words_.is("-ansi") ? "c89" : "gnu" + words_.current().substr(2);
    } else if (words_.is("-P")) {
      command_.marks_lines = false;
    } else if (words_.is("-Wp,*")) {
      std::vector<std::string> parts = split_at_commas(words_.current().substr(4));
      if (parts.size() > 1 && matches_one("-MD -MMD", parts.front())) parts.insert(parts.begin() + 1, "-MF");
      words_.put_first(parts);
    } else {
      return false;
    }
    return true;
  }

  bool read_directives() {
    ReaderOptions& reading = command_.reading;
    if (words_.is("-fopenmp -fopenmp=* -fiopenmp -qopenmp -openmp -mp -mp=*")) {
      reading.obeys_openmp = true;
    } else if (words_.is("-fopenacc -acc -acc=* -ta=*")) {
      reading.obeys_openacc = true;
    } else if (words_.is("-fno-openmp -nomp")) {
      reading.obeys_openmp = false;
    } else if (words_.is("-fno-openacc -noacc")) {
      reading.obeys_openacc = false;
    } else if (!words_.is("-foffload=disable")) {
      return false;
    }
    if (words_.is("-acc=multicore -acc=host -ta=multicore -ta=host -mp=multicore -foffload=disable"))
      command_.is_for_cpu = true;
    return true;
  }

  bool read_arithmetic() {
    if (words_.is("-ffast-math -Ofast -fno-fast-math")) {
      command_.is_fast_math = !words_.is("-fno-*");
    } else if (words_.is("-ffp-contract=off -ffp-contract=on -ffp-contract=fast -Mnofma -mno-fma")) {
      command_.reading.may_contract = words_.is("*=on *=fast");
    } else {
      return false;
    }
    return true;
  }

  bool read_linking() {
    if (const auto library = words_.value_of("-l")) {
      add_input(Input::Kind::library, *library);
    } else if (const auto folder = words_.value_of("-L")) {
      command_.library_folders.push_back(*folder);
    } else if (words_.is("-Wl,*")) {
      read_linker_words(split_at_commas(words_.current().substr(4)));
    } else if (const auto word = words_.value_of("-Xlinker")) {
      read_linker_words({*word});
    } else {
      return false;
    }
    return true;
  }

  /// A value may come in a later `-Wl,` than its flag. No words stand for the end.
  void read_linker_words(const std::vector<std::string>& words) {
    if (words.empty() && !open_linker_flag_.empty())
      throw UsageError(fmt::format("the linker's flag '{}' needs a value after it", open_linker_flag_));
    for (const std::string& word : words) {
      if (!open_linker_flag_.empty()) {
        read_linker_flag(std::exchange(open_linker_flag_, {}) + "=" + word);
      } else if (matches_one("-z -rpath --rpath -rpath-link -soname --soname --version-script --exclude-libs",
                             word)) {
        open_linker_flag_ = word;
      } else {
        read_linker_flag(word);
      }
    }
  }

  void read_linker_flag(const std::string& flag) {
    if (matches_one("--whole-archive --no-whole-archive", flag)) {
      is_whole_ = !flag.starts_with("--no");
    } else if (matches_one("-rpath=* --rpath=*", flag)) {
      for (const auto folder : std::views::split(std::string_view(flag).substr(flag.find('=') + 1), ':')) {
        if (!folder.empty()) command_.library_folders.emplace_back(folder.begin(), folder.end());
      }
    } else if (matches_one("-[lL]?* [!-]*", flag)) {
      flag.starts_with("-L")   ? command_.library_folders.push_back(flag.substr(2))
      : flag.starts_with("-l") ? add_input(Input::Kind::library, flag.substr(2))
                               : add_input(Input::Kind::file, flag);
    } else if (!is_idle_linker_flag(flag)) {
      throw UsageError(
          fmt::format("accsh-cc does not have the linker's flag '{}', and a program may depend on it; "
                      "leave it out if this one does not",
                      flag));
    }
  }

  bool read_warnings() {
    const std::string& word = words_.current();
    if (words_.is("-Werror -Wno-error")) {
      command_.are_warnings_fatal = word == "-Werror";
    } else if (words_.is("-Werror=* -Wno-*")) {
      const std::size_t start =
          words_.is("-Werror=* -Wno-error=*") ? word.find('=') + 1 : word.find('-', 1) + 1;
      const std::string name = word.substr(start);
      command_.fatal_kinds[name == "implicit-function-declaration" ? "undeclared" : name] =
          words_.is("-Werror=*");
    } else {
      return false;
    }
    return true;
  }

  bool read_idle() {
    if (words_.is("--param -tp")) return words_.advance();
    return is_idle_flag(words_.current());
  }

  /// The macros that other flags stand for come first, so that `-D` and `-U` have the last word.
  void settle_preprocessing() {
    ReaderOptions& reading = command_.reading;
    std::vector<MacroOption> implied;
    if (!reading.obeys_openacc) implied.push_back({"_OPENACC", true});
    if (!reading.obeys_openmp) implied.push_back({"_OPENMP", true});
    if (command_.is_fast_math) implied.push_back({"__FAST_MATH__"});
    if (standard_) {
      const std::optional<std::string_view> version = version_of(*standard_);
      implied.push_back(
          {version ? fmt::format("__STDC_VERSION__={}", *version) : "__STDC_VERSION__", !version});
      if (!standard_->starts_with("gnu")) implied.push_back({"__STRICT_ANSI__"});
    }
    reading.macros.insert(reading.macros.begin(), implied.begin(), implied.end());

    // As for gcc, to name a folder of the system's does not move it forward.
    std::vector<std::string>& folders = reading.include_directories;
    folders.insert(folders.end(), later_folders_.begin(), later_folders_.end());
    std::erase_if(folders, [](const std::string& folder) {
      return std::ranges::count(system_header_folders, (std::filesystem::path(folder) / "").parent_path()) !=
             0;
    });
  }

  Command command_;
  Words words_;
  std::vector<std::string> later_folders_;
  std::optional<std::string> standard_;
  std::string open_linker_flag_;
  bool is_all_c_ = false;
  bool is_whole_ = false;
};

}  // namespace

Command parse_command(std::span<const char* const> words) {
  llvm::BumpPtrAllocator storage;
  llvm::SmallVector<const char*> expanded(words.begin(), words.end());
  llvm::cl::ExpansionContext response_files(storage, llvm::cl::TokenizeGNUCommandLine);
  if (llvm::Error error = response_files.expandResponseFiles(expanded))
    throw UsageError(toString(std::move(error)));
  return CommandParser().parse({expanded.begin(), expanded.end()});
}

std::vector<std::string> split_words(const std::string& text) {
  llvm::BumpPtrAllocator storage;
  llvm::StringSaver saver(storage);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(text, saver, words);
  return {words.begin(), words.end()};
}

std::string quoted_for_make(std::string_view path) {
  std::string quoted;
  for (const char letter : path) {
    if (letter == ' ' || letter == '\t' || letter == '#') quoted += '\\';
    if (letter == '$') quoted += '$';
    quoted += letter;
  }
  return quoted;
}

std::string version_text() { return "accsh-cc " ACCSH_VERSION ", which takes C as gcc 12.2.0 does\n"; }

}  // namespace accsh::cc
