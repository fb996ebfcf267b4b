// accsh as a library: runs C scripts with OpenACC directives on an interpreter, all CPU cores or a GPU.
//
//   accsh::Engine engine({.device = accsh::Device::cpu});
//   engine.eval("double x[1000];");
//   engine.eval(R"(
//     #pragma acc parallel loop
//     for (int i = 0; i < 1000; i++) x[i] = sqrt(i);
//     printf("%f\n", x[999]);
//   )");
#pragma once

#include <accsh/reports.hpp>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace accsh {

namespace engine {
class Session;
}

/// Where compute regions run.
enum class Device {
  automatic,  ///< What `ACC_DEVICE_TYPE` names; else `gpu` if there is one, else `cpu`.
  gpu,
  cpu,     ///< Native code on all cores, sharing the host's memory.
  interp,  ///< The interpreter, with separate, simulated device memory.
};

/// What runs the code outside compute regions.
enum class Host {
  automatic,  ///< Compiles what has loops, unless the device is `interp`.
  interp,
  native,
};

/// Why an engine could not be made, or a script was refused or stopped.
/// `what()` is the whole report, for people: each error with its source line and notes.
class Error : public std::runtime_error {
 public:
  enum class Phase {
    setup,    ///< A device or the script's file is missing.
    compile,  ///< Nothing has run, and nothing that the script defines is kept.
    run,      ///< What the script did before the fault stands.
  };

  /// The first error of the report.
  struct Cause {
    Phase phase = Phase::compile;
    std::string kind;
    std::string file;
    unsigned line = 0;
    unsigned column = 0;
    std::vector<Message> messages;
  };

  Error(const std::string& report, Cause cause);

  [[nodiscard]] Phase phase() const { return cause_->phase; }

  /// A word that stays the same from release to release, such as "syntax" or "bounds".
  [[nodiscard]] const std::string& kind() const { return cause_->kind; }

  /// Empty, with line and column 0, for an error that has no place. Both count from 1.
  [[nodiscard]] const std::string& file() const { return cause_->file; }
  [[nodiscard]] unsigned line() const { return cause_->line; }
  [[nodiscard]] unsigned column() const { return cause_->column; }

  /// All the errors of the report.
  [[nodiscard]] const std::vector<Message>& messages() const { return cause_->messages; }

 private:
  std::shared_ptr<const Cause> cause_;  // Shared, since copying an exception must not throw.
};

/// Takes text that lasts only for the call. It may be called from any thread, but from one at a time.
using TextCallback = std::function<void(std::string_view)>;

struct Options {
  Device device = Device::automatic;
  Host host = Host::automatic;
  unsigned threads = 0;  ///< Of the `cpu` device. 0: as many as the process may use.

  std::vector<std::string> defines;  ///< Each is `NAME` or `NAME=VALUE`.
  std::vector<std::string> include_paths;
  std::vector<std::string> arguments;  ///< The `argv` of `main`, the program's name first.

  bool checks = true;   ///< Without them a script can corrupt or crash the process.
  bool strict = false;  ///< An inference that OpenACC does not promise is an error.
  bool fast_math = false;

  /// A sandboxed script opens no file, reads no standard input and sees no environment. It can include only
  /// built-in headers, and files under `include_paths` or under the folder of a script given to `eval_file`.
  bool sandboxed = true;

  /// Whether `Engine::interrupt` stops running code. For that, loops and kernels look up now and then, which
  /// costs them a little speed. A `time_limit` implies it.
  bool interruptible = true;

  /// For each `eval`, and each call of a script's function. Past it they throw an `Error` of the kind
  /// "timeout". 0: none.
  std::chrono::nanoseconds time_limit{0};

  /// Bytes for the script's variables and heap, and for its data on each device that has memory of its own.
  /// Past them `malloc` and `acc_malloc` give null, and anything else is an `Error` of the kind
  /// "out-of-memory". 0: none.
  std::size_t memory_limit = 0;
  std::size_t device_memory_limit = 0;

  TextCallback on_output;      ///< The script's standard output. Empty: the process's.
  TextCallback on_warning;     ///< Each warning, with its source line and notes. Empty: standard error.
  MessageCallback on_message;  ///< Takes the warnings as values, in place of `on_warning`.

  /// Each region, launch and transfer, once it has ended. Timing them makes small launches slower.
  EventCallback on_event;
};

/// Holds a script's functions, variables and device data. Engines are independent of one another; each is
/// for one thread at a time. After an `Error` an engine works on.
class Engine {
 public:
  /// Throws `Error` if `Device::gpu` is asked for and there is none.
  explicit Engine(Options options = {});
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;
  ~Engine();

  /// Compiles `source`, which sees all that earlier sources defined, and runs it: its top-level statements,
  /// its `main` if it defines one, then its `atexit` handlers. Returns when all queued work is done, with the
  /// status that `main` or `exit` gave, else 0. Messages call the source `name`. Throws `Error`.
  int eval(std::string_view source, std::string_view name = "<eval>");

  /// As `eval`, on the text of a file.
  int eval_file(const std::string& path);

  /// Makes the `eval` or call that is under way throw an `Error` of the kind "interrupted"; if there is none,
  /// it does nothing. Any thread may call it, and so may a signal handler.
  void interrupt() noexcept;

 private:
  std::unique_ptr<engine::Session> session_;
};

}  // namespace accsh
