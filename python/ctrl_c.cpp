#include "python/ctrl_c.hpp"

#include <atomic>
#include <csignal>

namespace accsh::python {
namespace {

// A handler of signals has no other way to its state.
std::atomic<Engine*> running = nullptr;
struct sigaction earlier;

void on_interrupt(int signal, siginfo_t* details, void* context) {
  if (earlier.sa_handler == SIG_IGN) return;
  if (earlier.sa_handler == SIG_DFL) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  // Python first, so that it knows of the signal when the script has stopped.
  if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(signal, details, context);
  } else {
    earlier.sa_handler(signal);
  }
  if (Engine* engine = running) engine->interrupt();
}

}  // namespace

CtrlC::CtrlC(Engine& engine) : outer_(running.exchange(&engine)) {
  if (outer_ != nullptr) return;
  struct sigaction ours{};
  ours.sa_sigaction = on_interrupt;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGINT, &ours, &earlier);
}

CtrlC::~CtrlC() {
  if (outer_ == nullptr) sigaction(SIGINT, &earlier, nullptr);
  running = outer_;
}

}  // namespace accsh::python
