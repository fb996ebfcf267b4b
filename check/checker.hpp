// `--check`: finds races, stale and unset values and missing waits while the interpreter runs a program.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "ir/program.hpp"
#include "runtime/memory.hpp"
#include "runtime/thread.hpp"
#include "support/diagnostic.hpp"

namespace accsh::check {

class State;

struct Tally {
  std::size_t errors = 0, warnings = 0;
};

/// The program must be planned with `is_for_check`, and all of it interpreted.
class Checker {
 public:
  /// Watches `memory` for as long as it lasts. `report` is called from one thread at a time.
  Checker(runtime::Memory& memory, std::function<void(const Diagnostic&)> report);
  ~Checker();
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;

  /// What is to run in the place of a function or a kernel's.
  const ir::Function& instrument(const ir::Function& function, ir::Arena& arena);

  /// To be called before each gang of a launch.
  void begin_gang(const runtime::Gang& gang);

  /// Native code may write any of this from now on, unseen: so none of it counts as unset or stale.
  void trust(const runtime::Allocation& object);

  /// The script's latest call of the library, or null.
  [[nodiscard]] const Site* library_call() const;

  /// Reports the warnings that it has held back, and counts all findings so far.
  Tally conclude();

 private:
  runtime::Memory& memory_;
  std::unique_ptr<State> state_;
};

}  // namespace accsh::check
