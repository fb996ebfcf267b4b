// All the state of one engine, and the running of what it has compiled.
#pragma once

#include <functional>
#include <optional>

#include "engine/back_ends.hpp"
#include "engine/collector.hpp"
#include "engine/compiler.hpp"
#include "engine/fuser.hpp"
#include "engine/observer.hpp"
#include "engine/report.hpp"
#include "engine/tooling.hpp"
#include "runtime/alarm.hpp"
#include "runtime/runtime.hpp"
#include "stdlib/library.hpp"

namespace accsh::engine {

/// Its members throw `Error`, and then leave it ready for more.
class Session {
 public:
  Session(Options options, Instruments instruments);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] Compiler& compiler() { return compiler_; }
  [[nodiscard]] BackEnds& back_ends() { return back_ends_; }
  [[nodiscard]] runtime::Runtime& runtime() { return *runtime_; }
  [[nodiscard]] stdlib::Library& library() { return *library_; }
  [[nodiscard]] runtime::Thread& thread() { return *thread_; }
  [[nodiscard]] const Sources& sources() const { return sources_; }

  /// Runs the start-up functions, then `main`. Gives a status if `exit` was called or `main` returned.
  std::optional<int> run(const Compiled& compiled);

  /// Runs the `atexit` handlers, which may change `status`, and waits for all queues.
  int finish(int status);

  /// Waits for all queues.
  void wait();

  /// Frees what redefinitions have left behind, with its data on devices, which no directive could name.
  void collect_garbage();

  /// See `Collector`.
  void keep(const ir::Function& function) { collector_.keep(function); }

  /// Later regions run on this device. No data may be on the present one.
  void change_device(Device device);

  /// Every name that the library declares.
  [[nodiscard]] std::vector<std::string> library_names() const { return library_->names(); }

  /// The one way into script code, which runs on `thread()`. Gives the status if it calls `exit`.
  /// These two are templates, as a call from the host program has only nanoseconds to spend here.
  template <typename Code>
  std::optional<int> run_script_code(const Code& code) {
    const runtime::Alarm::Watch watch(runtime_->alarm());
    const stdlib::Library::FloatScope float_scope(*library_);
    thread_->use_this_stack();
    return run_nested_code(*thread_, [&] {
      try {
        code();
      } catch (...) {
        if (library_->has_threads()) end_threads(std::current_exception());
        throw;
      }
      if (library_->has_threads()) end_threads(nullptr);
    });
  }

  /// The same for code that the host program starts while `thread` is in a call to it. What the thread had
  /// under way is left as it was.
  template <typename Code>
  std::optional<int> run_nested_code(runtime::Thread& thread, const Code& code) {
    const Observer::Run observed(observer_);
    const std::size_t locals = thread.locals.mark();
    const std::size_t regions = thread.regions.size(), futures = thread.futures_depth;
    try {
      code();
      thread.memory().watches.end_shared();
      thread.catch_up();  // The host program can tell whether kernels have ended.
      return std::nullopt;
    } catch (...) {
      thread.futures_depth = futures;
      return recover(thread, locals, regions);
    }
  }

  /// Leaves no queued work behind, whose faults a later run would be blamed for.
  void abandon_queues() noexcept;

  [[nodiscard]] std::string profile() const { return observer_.profile(); }

  FindingCount conclude_check();

  /// Tells `--check` that the host program may write any of this, unseen.
  void trust(const runtime::Allocation& object);

  /// Runs `action`. Under `Options::check` it then throws the mistakes found, or tells them if `action`
  /// throws.
  template <typename Action>
  void reporting_mistakes(const Action& action) {
    if (!options_.check) return action();
    try {
      action();
    } catch (...) {
      for (const Diagnostic& mistake : take_mistakes()) tell(options_, mistake, sources_);
      throw;
    }
    if (const std::vector<Diagnostic> mistakes = take_mistakes(); !mistakes.empty())
      throw make_error(Error::Phase::run, mistakes, sources_);
  }

  /// See `Tooling`.
  [[nodiscard]] bool prepare_full_exit();

 private:
  [[nodiscard]] std::unique_ptr<check::Checker> make_checker();
  [[nodiscard]] std::unique_ptr<stdlib::native::Bridge> open_libraries();
  [[nodiscard]] runtime::RuntimeOptions runtime_options();
  std::vector<Diagnostic> take_mistakes();
  void make_globals(const Compiled& compiled);
  int call_main(const ir::Function& main);
  void end_threads(const std::exception_ptr& failure);

  /// Takes `thread` back to where a run began, while the exception that ended the run is being handled.
  /// Gives the status of `exit`, and throws anything else.
  int recover(runtime::Thread& thread, std::size_t locals, std::size_t regions);

  Options options_;
  Instruments instruments_;
  Sources sources_;
  Observer observer_;
  std::optional<runtime::Runtime> runtime_;
  std::unique_ptr<check::Checker> checker_;
  std::vector<Diagnostic> mistakes_;  ///< Those that `Options::check` has yet to throw.
  std::optional<stdlib::Library> library_;
  std::optional<runtime::Thread> thread_;
  std::unique_ptr<stdlib::native::Bridge> natives_;  ///< Null unless the options name a library.
  Compiler compiler_;
  BackEnds back_ends_;
  PlanFuser fuser_;
  Collector collector_;
};

}  // namespace accsh::engine
