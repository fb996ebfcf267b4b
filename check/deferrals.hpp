// The `target` constructs with `nowait` that a thread has yet to wait for, and what each depends on. They run
// at once, but each counts as a queue of its own.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "check/timeline.hpp"

namespace accsh::check {

/// All members are about the current thread.
class Deferrals {
 public:
  /// By address. `omp_all_memory` has the address 0.
  using Dependences = std::map<std::uint64_t, Dependence>;

  explicit Deferrals(Timeline& timeline) : timeline_(timeline) {}

  /// Until `take_stated`, `depend` is about a construct that is to come, and the thread waits for nothing.
  void begin_stating() { own().stated.emplace(); }
  void depend(std::uint64_t address, Dependence kind);
  Dependences take_stated();

  /// They are for the next `begin`.
  void hold(Dependences dependences) { own().held = std::move(dependences); }
  void begin();
  void end() { timeline_.current().deferring = nullptr; }

  void await_all();

 private:
  struct Construct {
    Strand* strand;
    Dependences dependences;
  };
  struct OfThread {
    std::vector<Construct> pending;
    std::vector<Strand*> spare;  ///< The thread has waited for all that these did.
    std::optional<Dependences> stated;
    Dependences held;
  };

  OfThread& own() { return threads_[timeline_.current().number]; }
  void await(const std::function<bool(const Construct&)>& matches);

  Timeline& timeline_;
  std::map<std::int64_t, OfThread> threads_;
  std::deque<Strand> strands_;
};

}  // namespace accsh::check
