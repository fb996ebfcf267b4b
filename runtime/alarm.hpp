// Stops a running script: at an interrupt, or when its time is up.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <stop_token>
#include <thread>

#include "support/diagnostic.hpp"

namespace accsh::runtime {

/// Code polls it, and throws its fault. It stays raised until the next run begins, so it stops every thread
/// and every queued kernel of this one.
class Alarm {
 public:
  using Word = std::atomic<std::uint32_t>;
  enum class Cause : std::uint8_t { none, interrupt, timeout, failed_thread, ended_program };

  /// A run, for as long as this lives. Of watches that nest, only the outermost counts.
  class Watch {
   public:
    explicit Watch(Alarm& alarm) : alarm_(alarm) {
      if (alarm.depth_++ != 0) return;
      if (alarm.is_raised()) alarm.clear();
      if (alarm.has_time_limit()) alarm.start_clock();
    }
    ~Watch() {
      if (--alarm_.depth_ == 0 && alarm_.has_time_limit()) alarm_.stop_clock();
    }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

   private:
    Alarm& alarm_;
  };

  /// For those that cannot poll the alarm itself: a GPU, and threads that sleep. While this lives, raising
  /// the alarm adds to `word` and wakes its waiters, and the next run sets it to zero.
  class Echo {
   public:
    Echo(Alarm& alarm, Word& word);
    ~Echo();
    Echo(const Echo&) = delete;
    Echo& operator=(const Echo&) = delete;

   private:
    Alarm& alarm_;
    std::atomic<Word*>* slot_ = nullptr;
  };

  /// A `time_limit` of zero is none. Any other starts a thread.
  explicit Alarm(std::chrono::nanoseconds time_limit);

  /// Any thread may call it at any time, and so may a signal handler.
  void raise(Cause cause) noexcept;

  /// Takes it down before the run has ended, if it has this cause.
  void lower(Cause cause) {
    if (cause_ == static_cast<std::uint32_t>(cause)) clear();
  }

  /// Stops the host's code, and no queued kernel, from when a thread of a team fails until the team has
  /// ended.
  void stop_threads() noexcept { change(Cause::none, Cause::failed_thread); }
  void resume_threads() noexcept { change(Cause::failed_thread, Cause::none); }

  /// For the end of a run, whose last step may have been one that nothing can stop.
  void check_time(Location where) const {
    if (has_time_limit() && is_overdue()) fail_timeout(where);
  }

  [[nodiscard]] bool is_raised() const { return cause_.load(std::memory_order_relaxed) != 0; }

  /// What compiled code polls. It is zero until the alarm is raised.
  [[nodiscard]] const Word& word() const { return cause_; }

  [[noreturn]] void fail(Location where) const;
  void check(Location where) const {
    if (is_raised()) fail(where);
  }

  /// Sleeps, unless the alarm is raised meanwhile.
  void sleep(std::chrono::duration<double> time, Location where) const;

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr Clock::rep no_run = 0;
  static constexpr Clock::rep overdue = 1;  ///< The watchdog is raising the alarm for this run.

  [[nodiscard]] bool has_time_limit() const { return time_limit_.count() > 0; }
  void start_clock() { started_.store(Clock::now().time_since_epoch().count(), std::memory_order_release); }
  void stop_clock();
  [[nodiscard]] bool is_overdue() const;
  [[noreturn]] void fail_timeout(Location where) const;
  bool change(Cause from, Cause to) noexcept;
  void keep_time(const std::stop_token& stop);
  void clear();
  void ring() noexcept;
  void await_raisers() const;

  alignas(64) Word cause_ = 0;  // Alone in its cache line, as all threads read it.
  alignas(64) Word raisers_ = 0;
  std::array<std::atomic<Word*>, 64> echoes_{};
  unsigned depth_ = 0;
  const std::chrono::nanoseconds time_limit_;
  std::atomic<Clock::rep> started_ = no_run;
  std::jthread watchdog_;
};

}  // namespace accsh::runtime
