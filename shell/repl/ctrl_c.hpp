// Turns Ctrl-C into an interrupt of the engine, where it would end the process.
#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "engine/tooling.hpp"

namespace accsh::shell {

/// There is one at a time. It acts on the thread that made it, whose wait for input then fails with EINTR.
/// That thread may be just about to wait, so a timer repeats the signal until the press is taken.
class CtrlC {
 public:
  explicit CtrlC(engine::Tooling& engine);
  ~CtrlC();
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;

  /// Whether it was pressed since this was last asked.
  bool take();

  /// While one lives, the engine is left alone, so that it can be made anew.
  class Pause {
   public:
    explicit Pause(CtrlC& owner) : owner_(owner) { owner.is_paused_ = true; }
    ~Pause() { owner_.is_paused_ = false; }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    CtrlC& owner_;
  };

 private:
  static void handle(int signal, siginfo_t* info, void* context);
  void repeat_every(long nanoseconds) const;

  engine::Tooling& engine_;
  pthread_t thread_ = pthread_self();
  std::atomic<bool> was_pressed_ = false;
  std::atomic<bool> is_paused_ = false;
  struct sigaction earlier_{};
  timer_t timer_{};
};

}  // namespace accsh::shell
