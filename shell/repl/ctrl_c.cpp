#include "shell/repl/ctrl_c.hpp"

#include <unistd.h>

#include <system_error>

namespace accsh::shell {
namespace {

/// A signal handler is given no argument of its own, so this is the one thing here that the process owns.
std::atomic<CtrlC*> listener = nullptr;

constexpr long reminder_nanoseconds = 100'000'000;

}  // namespace

CtrlC::CtrlC(engine::Tooling& engine) : engine_(engine) {
  struct sigaction action{};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGINT;
  event._sigev_un._tid = gettid();
  if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0)
    throw std::system_error(errno, std::generic_category(), "timer_create");
  listener = this;
  sigaction(SIGINT, &action, &earlier_);
}

CtrlC::~CtrlC() {
  timer_delete(timer_);
  sigaction(SIGINT, &earlier_, nullptr);
  listener = nullptr;
}

bool CtrlC::take() {
  if (!was_pressed_) return false;
  repeat_every(0);
  was_pressed_ = false;
  return true;
}

void CtrlC::repeat_every(long nanoseconds) const {
  const itimerspec times{{0, nanoseconds}, {0, nanoseconds}};
  timer_settime(timer_, 0, &times, nullptr);
}

void CtrlC::handle(int signal, siginfo_t* info, void* /*context*/) {
  CtrlC* self = listener;
  if (self == nullptr || info->si_code == SI_TIMER) return;
  if (pthread_equal(pthread_self(), self->thread_) == 0) {
    pthread_kill(self->thread_, signal);
    return;
  }
  self->was_pressed_ = true;
  self->repeat_every(reminder_nanoseconds);
  if (!self->is_paused_) self->engine_.interrupt();
}

}  // namespace accsh::shell
