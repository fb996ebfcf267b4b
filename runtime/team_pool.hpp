// Starts teams of host threads, and keeps the threads for the next team.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>

#include "runtime/thread.hpp"

namespace accsh::runtime {

/// Only a thread that is in no team gets one of several, so the pool serves one team at a time.
class TeamPool {
 public:
  static constexpr int most_threads = 1024;
  using Body = std::function<void(Thread&)>;

  explicit TeamPool(Runtime& runtime) : runtime_(runtime) {}
  ~TeamPool();
  TeamPool(const TeamPool&) = delete;
  TeamPool& operator=(const TeamPool&) = delete;

  /// Runs `body` on each thread of a new team, of which `caller` is number 0, and waits for all. The team is
  /// smaller than `wanted`, with a warning, if the system refuses threads. Throws what the first thread to
  /// fail threw.
  void run(Thread& caller, std::int64_t wanted, bool shares_tasks, Location where, const Body& body);

  /// `usable_cores()`, asked once.
  [[nodiscard]] int cores();

 private:
  struct alignas(64) Worker {
    int number = 0;
    pthread_t handle{};
    std::atomic<std::uint32_t> calls = 0;  ///< One more for each team that it is to join.
  };

  int hire(int size, Location where);
  void serve(Worker& worker);
  void work(Thread& thread, int number) const;

  Runtime& runtime_;
  std::atomic<int> cores_ = 0;
  std::deque<Worker> workers_;
  bool has_warned_ = false;
  std::atomic<std::uint32_t> working_ = 0;

  // Set before the workers are called. With no body they end.
  const Body* body_ = nullptr;
  Seat seat_;
  Selection selection_;  ///< Of the thread that began the team.
};

}  // namespace accsh::runtime
