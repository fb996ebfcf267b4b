// The built-in library of one engine: its text for the front end, its functions, and all their state.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/builtin.hpp"
#include "runtime/value.hpp"
#include "support/library_text.hpp"

namespace accsh::runtime {
class Runtime;
}

namespace accsh::stdlib {

struct Options {
  bool allow_files = false;            ///< Else `fopen` gives null, `open` fails and standard input is empty.
  bool allow_environment = false;      ///< Else `getenv` sees only what the script has set.
  bool allow_processes = false;        ///< Else `system` fails.
  std::vector<std::string> arguments;  ///< `argv`, the script's name first.
  std::function<void(std::string_view)>
      error_output;  ///< Takes the script's standard error. Empty: `stderr`.

  bool allow_native_libraries = false;  ///< Else no shared library is opened, MPI's included.
  bool owns_process = false;            ///< `setenv` changes the process's environment too.
};

struct MainArguments {
  int count = 0;
  runtime::Pointer values = runtime::null_pointer;
  runtime::Pointer environment = runtime::null_pointer;  ///< An empty list, for a `main` of three parameters.
};

struct ExitHandler {
  runtime::Address function;
  const Site* site;  ///< The call of `atexit`.
};

/// Rounding modes and exception flags, by default as a process starts with them.
struct FloatEnvironment {
  std::uint32_t sse = 0x1F80;  ///< MXCSR, with the flags of both units.
  std::uint16_t x87 = 0x037F;  ///< The control word.
};

struct State;

class Library final : public LibraryText, public ir::Library {
 public:
  /// Leaves the state of the library in `runtime`, which must outlive it.
  Library(runtime::Runtime& runtime, Options options);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() override;

  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const override;
  [[nodiscard]] Yields yielding(std::string_view header) const override;
  [[nodiscard]] std::optional<std::string_view> implicit_macro(std::string_view name) const override;
  [[nodiscard]] std::optional<std::string_view> declaration(std::string_view name) const override;
  [[nodiscard]] std::optional<std::string_view> refusal(std::string_view name) const override;

  /// A builtin that has no `declaration` is the compiler's own, and a script must not be linked to it.
  [[nodiscard]] const ir::Builtin* find(std::string_view name) const override;

  [[nodiscard]] std::vector<std::string> names() const override;

  /// `argc` and `argv`, in the script's memory.
  MainArguments main_arguments();

  /// Ends the program as C does, after `main` or a `runtime::ScriptExit`: runs the `atexit` handlers, last
  /// first, and flushes. Gives `status`, unless a handler calls `exit` with another.
  int finish(runtime::Thread& thread, int status);

  /// Whether the script has started a thread since `end_threads`.
  [[nodiscard]] bool has_threads() const { return has_threads_.load(std::memory_order_relaxed); }

  /// See `Threads::end`.
  void end_threads(runtime::Thread& caller, bool ends_process, const std::exception_ptr& failure);

  [[nodiscard]] std::span<const ExitHandler> exit_handlers() const;

  /// For a run that has failed: keeps only the first `count`.
  void drop_exit_handlers(std::size_t count);

  /// Writes out what standard output and the script's files have buffered, as is due before a diagnostic.
  void flush();

  /// Takes the progress bar off the terminal, as is due before anything else is shown there.
  void hide_progress();

  /// While one lives, this thread has the script's rounding mode and exception flags; then the host's again.
  class FloatScope {
   public:
    explicit FloatScope(Library& library);
    FloatScope(const FloatScope&) = delete;
    FloatScope& operator=(const FloatScope&) = delete;
    ~FloatScope();

   private:
    State& state_;
    FloatEnvironment host_;
  };

 private:
  struct Made;

  State& state_;
  const std::atomic<bool>& has_threads_;
  std::unique_ptr<Made> made_;  ///< Texts and builtins, each made when it is first asked for.
};

}  // namespace accsh::stdlib
