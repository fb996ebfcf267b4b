// What the shell and the tests need of an engine beyond the public API. It is not installed, and may change.
#pragma once

#include <accsh/accsh.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace accsh::runtime {
struct CudaDriver;
}

namespace accsh::engine {

struct Source {
  std::string name;
  std::optional<std::string> text;  ///< If there is none, `name` is a file to read.
};

/// Options that are no part of the public API.
struct Instruments {
  std::vector<std::string> undefines;  ///< Predefined macros to drop; `Options::defines` come after.
  TextCallback on_info;                ///< A line for each decision of the plan.
  TextCallback on_activity;            ///< A line for each launch and transfer.
  bool profiles = false;
  bool is_one_run = false;  ///< No source follows the first run, so nothing later can read its globals.

  /// Stands in for the GPU's driver, and is given LLVM assembly in place of PTX. It outlives the engine.
  const runtime::CudaDriver* emulator = nullptr;
};

struct Emission {
  enum class Format { ptx, llvm };
  Format format = Format::ptx;
  int architecture = 80;  ///< A compute capability.
};

/// What came of an entry of the REPL.
struct Reply {
  bool wants_more = false;  ///< Nothing was done: enter the same text again, with another line.
  std::optional<int> exit_status;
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
  /// Text that stops short is an error unless it `may_continue`.
  Reply enter(std::string text, bool may_continue);

  /// Ends the program: runs its `atexit` handlers, and waits for queued work. Gives the last word on
  /// `status`.
  int finish(int status);

  /// Compiles sources as `run` does, runs nothing, and gives a GPU module for each kernel.
  std::string emit(std::span<const Source> sources, const Emission& emission);

  /// Time and bytes by region so far; empty unless `Instruments::profiles`.
  [[nodiscard]] std::string profile() const;

 private:
  std::unique_ptr<Session> session_;
};

}  // namespace accsh::engine
