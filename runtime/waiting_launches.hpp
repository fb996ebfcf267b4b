// The launches that wait for a kernel to be compiled, and those behind them. Meanwhile the host goes on, and
// meets the next kernels, which are then compiled on other cores.
#pragma once

#include <deque>
#include <functional>

#include "runtime/kept_arguments.hpp"
#include "runtime/watch.hpp"

namespace accsh::runtime {

class WaitingLaunches {
 public:
  using Issue = std::function<void(Thread&, const Launch&)>;

  WaitingLaunches(Watches& watches, Issue issue) : watches_(watches), issue_(std::move(issue)) {}

  /// Without `late` code the launch is complete.
  void add(Thread& caller, const Launch& launch, LateCode late = {});
  /// If one fails, those behind it are dropped.
  void issue_all() {
    issue_while([](const Waiting& /*first*/) { return true; });
  }

  [[nodiscard]] bool empty() const { return waiting_.empty(); }
  [[nodiscard]] bool has_async() const { return has_async_; }
  /// Whether one needs the blocks to stay as they are.
  [[nodiscard]] bool looks_up_pointers() const { return looks_up_pointers_; }
  /// Whether work on those bytes and that queue must come after them.
  [[nodiscard]] bool must_precede(Address start, std::uint64_t bytes, Queue queue) const;

 private:
  struct Waiting {
    Thread* caller;
    KeptArguments arguments;
    Queue queue;
    LateCode code;
  };

  void issue_while(const std::function<bool(const Waiting&)>& is_due);

  Watches& watches_;
  Issue issue_;
  std::deque<Waiting> waiting_;
  bool looks_up_pointers_ = false, has_async_ = false;
};

}  // namespace accsh::runtime
