// Turns Ctrl-C into an interrupt of the engine, where it would end the process.
#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>

#include "engine/tooling.hpp"

namespace accsh::shell {

/// There is one at a time. It acts on the thread that made it, whose wait for input then fails with EINTR.
class CtrlC {
 public:
  explicit CtrlC(engine::Tooling& engine);
  ~CtrlC();
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;

  /// Whether it was pressed since this was last asked.
  bool take() { return was_pressed_.exchange(false); }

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
  static void handle(int signal);

  engine::Tooling& engine_;
  pthread_t thread_ = pthread_self();
  std::atomic<bool> was_pressed_ = false;
  std::atomic<bool> is_paused_ = false;
  struct sigaction earlier_{};
};

}  // namespace accsh::shell
