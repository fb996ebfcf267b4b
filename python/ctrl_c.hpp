// Lets Ctrl-C stop a script. Python itself only notes a signal, and acts on it when its own code runs again.
#pragma once

#include <accsh/accsh.hpp>

namespace accsh::python {

/// While one lives, SIGINT interrupts the engine and then goes to the handler that it had. If it had none, it
/// stays ignored or fatal. Only for Python's main thread, which alone gets a `KeyboardInterrupt`.
class CtrlC {
 public:
  explicit CtrlC(Engine& engine);
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;
  ~CtrlC();

 private:
  Engine* outer_;  ///< Of a script whose output has led to this call.
};

}  // namespace accsh::python
