#include "shell/repl/ctrl_c.hpp"

namespace accsh::shell {
namespace {

/// A signal handler is given no argument of its own, so this is the one thing here that the process owns.
std::atomic<CtrlC*> listener = nullptr;

}  // namespace

CtrlC::CtrlC(engine::Tooling& engine) : engine_(engine) {
  listener = this;
  struct sigaction action{};
  action.sa_handler = handle;
  sigaction(SIGINT, &action, &earlier_);
}

CtrlC::~CtrlC() {
  sigaction(SIGINT, &earlier_, nullptr);
  listener = nullptr;
}

void CtrlC::handle(int signal) {
  CtrlC* self = listener;
  if (self == nullptr) return;
  if (pthread_equal(pthread_self(), self->thread_) == 0) {
    pthread_kill(self->thread_, signal);
    return;
  }
  self->was_pressed_ = true;
  if (!self->is_paused_) self->engine_.interrupt();
}

}  // namespace accsh::shell
