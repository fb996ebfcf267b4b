// OpenMP's `critical` sections as they exclude the threads of different teams, and those that are in none.
// Within a team, `runtime::Team` does that first.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "runtime/value.hpp"

namespace accsh::stdlib {

class Threads;

class Criticals {
 public:
  explicit Criticals(Threads& threads) : threads_(threads) {}

  /// A thread may enter one that it holds.
  void enter(const runtime::Call& call, std::int64_t name);
  /// Does nothing unless the thread holds it.
  void leave(const runtime::Call& call, std::int64_t name);

  /// For the end of a run, as a fault leaves none.
  void open_all();

 private:
  struct Section {
    const runtime::Thread* holder = nullptr;
    int depth = 0;
  };

  Threads& threads_;
  std::mutex mutex_;
  std::map<std::int64_t, Section> sections_;
};

}  // namespace accsh::stdlib
