// What the shell and the tests need of an engine beyond the public API. It is not installed, and may change.
#pragma once

#include <accsh/accsh.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/reader_options.hpp"

namespace accsh::runtime {
struct CudaDriver;
}

namespace accsh::engine {

class Session;

struct Source {
  std::string name;
  std::optional<std::string> text;  ///< If there is none, `name` is a file to read.
  bool is_generated = false;        ///< Messages do not point into it, as users cannot see it.

  /// Of a file that was compiled apart: it is read by these alone, and keeps its scope to itself.
  std::shared_ptr<const ReaderOptions> own_options;
};

/// What checking one file apart from its program tells a linker.
struct Summary {
  std::vector<std::string> defined, needed;  ///< External names.
  std::string texts;                         ///< Its string literals and static arrays of characters.
};

inline Permissions permissions_of(const Options& options) {
  return options.sandboxed ? options.allow : Permissions{true, true, true, true};
}

/// Options that are no part of the public API.
struct Instruments {
  std::vector<std::string> undefines;  ///< Predefined macros to drop; `Options::defines` come after.
  MessageCallback on_info;             ///< Each decision of the plan, and the shapes of launches.
  TextCallback on_activity;            ///< A line for each launch and transfer.
  bool profiles = false;
  bool traps_nan = false;
  bool compares = false;
  bool finds_mistakes = false;  ///< `--check`. The device and the host must both be `interp`.
  bool is_one_run = false;      ///< No source follows the first run, so nothing later can read its globals.
  bool owns_process = false;    ///< There is no host program, so the script's environment is the process's.

  /// The stages whose warnings were shown when the program was built, and are not repeated.
  enum class Warned { nothing, before_plan, all } has_warned = Warned::nothing;

  bool is_sequential = false;  ///< One thread runs each region, and every optional pass is off.
  bool verifies = false;       ///< The IR, after each pass.
  std::vector<std::string> disabled_passes;
  std::optional<std::int64_t> compile_after;  ///< So many turns of a loop, or calls, whatever that repays.
  bool fuses_always = false;  ///< Whatever launches recur and can be fused are, whatever that repays.

  /// Stands in for the GPU's driver, and is given LLVM assembly in place of PTX. It outlives the engine.
  const runtime::CudaDriver* emulator = nullptr;
};

/// This process's rank, if `mpirun` has given it the command of rank 0, which reports what compiling finds
/// for both. Otherwise 0.
int follower_rank();

/// The private side of a public `Engine`.
struct Backstage {
  static Engine make_engine(Options options, Instruments instruments);
  static Embedding& embedding_of(Engine& engine);
};

struct Emission {
  enum class Format { ptx, llvm, ir };
  Format format = Format::ptx;
  int architecture = 80;    ///< A compute capability.
  std::string pass;         ///< After which the IR is printed; if empty, the plan is as a whole.
  bool is_for_cpu = false;  ///< The passes that lower a kernel do so for `cpu`, and not for a GPU.
};

/// A line for each pass: its name, whether it is optional, and what it does.
std::string list_passes();

/// What an entry of the REPL may wait for. Each level includes those before it.
enum class Patience {
  none,
  for_rest,    ///< The end of text that stops short, and the definition of a function that it has declared.
  for_sequel,  ///< An `else` for its last `if`, or an operator after its last expression.
};

/// What came of an entry of the REPL.
struct Reply {
  enum class Wants { nothing, rest, definition, else_branch, operation };

  Wants wants =
      Wants::nothing;        ///< If it wants something, nothing was done: enter the text again, with more.
  bool shows_value = false;  ///< It ends in an expression that has no `;`.
  std::optional<int> exit_status;
};

/// A function or a variable of the program.
struct Definition {
  std::string name;
  std::string type;
  bool is_function = false;
};

/// The words that may follow `#pragma acc` or `#pragma omp`.
struct Vocabulary {
  std::vector<std::string> directives;  ///< Some are of several words.
  std::vector<std::string> clauses;
};
Vocabulary vocabulary_of(bool is_openmp);

/// What `--check` has reported.
struct FindingCount {
  std::size_t errors = 0, warnings = 0;
};

/// An engine with its instruments. Like `Engine`, it throws `Error` and works on.
class Tooling {
 public:
  Tooling(Options options, Instruments instruments);
  Tooling(const Tooling&) = delete;
  Tooling& operator=(const Tooling&) = delete;
  ~Tooling();

  /// Compiles and links sources, each with `static` names and macros of its own, and runs their statements
  /// and `main`. Gives a status if the program has ended, by `exit` or by returning from `main`.
  std::optional<int> run(std::span<const Source> sources);

  /// Runs an entry that sees all earlier ones, and prints the value of a last expression that has no `;`.
  /// Returns when all queued work is done.
  Reply enter(std::string text, Patience patience);

  /// Runs `main` if an entry has defined it and none has used it since. Gives a status as `run` does.
  std::optional<int> run_unused_main();

  /// As `Engine::interrupt`.
  void interrupt() noexcept;

  /// Ends the program: runs its `atexit` handlers, and waits for queued work. Gives the last word on
  /// `status`.
  int finish(int status);

  /// Compiles sources as `run` does, runs nothing, and gives their kernels in that form.
  std::string emit(std::span<const Source> sources, const Emission& emission);

  // For `accsh-cc`. After one of these, the engine is of no further use.

  [[nodiscard]] std::string preprocess(const Source& source, bool marks_lines);
  [[nodiscard]] Summary check_alone(const Source& source);

  /// Compiles sources as `run` does, and runs nothing.
  void link(std::span<const Source> sources);

  /// Time and bytes by region so far, and advice; empty unless `Instruments::profiles`.
  [[nodiscard]] std::string profile() const;

  // For the REPL's commands: inspection.cpp.

  [[nodiscard]] std::vector<Definition> definitions() const;
  [[nodiscard]] bool has_main() const;

  /// All that the program and the library have a name for, macros too.
  [[nodiscard]] std::vector<std::string> names() const;

  /// The members of what a variable and a chain of its members lead to, through any arrays and pointers.
  [[nodiscard]] std::vector<std::string> members(std::span<const std::string> path) const;

  /// What a name stands for: of a function, its prototype and its purpose.
  [[nodiscard]] std::string help(std::string_view name) const;

  /// Whether the program has a way to see `Options::arguments`.
  [[nodiscard]] bool takes_arguments() const;

  /// A table of the data on the device.
  [[nodiscard]] std::string present() const;

  /// What `--info` and `--emit ptx` give for the regions of a function; with no name, for those of the latest
  /// source that had any. Empty if there are none.
  [[nodiscard]] std::string info(std::string_view function) const;
  [[nodiscard]] std::string ptx(std::string_view function) const;

  /// A line on the device that regions run on.
  [[nodiscard]] std::string device() const;

  /// Keeps all functions and variables. No data may be on the present device.
  void change_device(Device device);

  /// Reports the warnings that `--check` holds back until the end.
  FindingCount conclude_check();

  /// Whether the process must end by `exit`, as a native library may flush its files there. Then nothing of
  /// the engine's is left starting.
  [[nodiscard]] bool prepare_full_exit();

 private:
  std::unique_ptr<Session> session_;
  bool has_unused_main_ = false;
};

}  // namespace accsh::engine
