// Runs the threads of an OpenMP team, or those of `pthread_create`, one at a time, and notes how they wait
// for each other.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "check/timeline.hpp"
#include "runtime/thread.hpp"

namespace accsh::check {

/// Only the thread whose turn it is runs script code, so nothing else of the checker needs a lock.
class Teams {
 public:
  explicit Teams(Timeline& timeline) : timeline_(timeline) {}

  void run_member(runtime::Thread& thread, const std::function<void()>& share);

  /// Started threads and the first one count as a team, until that has joined the last.
  void start(std::uint64_t id);
  void run_started(std::uint64_t id, const std::function<void()>& life);
  void join(std::uint64_t id);

  /// Lets the other threads run during something that may wait for them.
  void without_turn(const std::function<void()>& waiting);
  void yield();

  /// Yields now and then, as a thread may be spinning on what another has yet to write.
  void tick() {
    if (timeline_.in_team() && ++ticks_ % ticks_per_turn == 0) yield();
  }

  void barrier(const std::function<void()>& waiting);

  /// A lock is a critical section's name, or the address of an `omp_lock_t`.
  void acquire(std::int64_t lock);
  void release(std::int64_t lock);

  /// An atomic access may be how one thread tells another to go on.
  void synchronize_atomic();

 private:
  static constexpr std::uint32_t ticks_per_turn = 1 << 14;

  std::uint64_t take_ticket();
  void await_turn(std::uint64_t ticket, int thread);
  void disband();
  void end_turn();
  void leave();

  Timeline& timeline_;
  std::uint32_t ticks_ = 0;
  int members_left_ = 0;
  std::map<std::uint64_t, int> started_;  ///< The numbers of their strands. `mutex_` guards it.
  std::map<std::int64_t, Clock> locks_;
  Clock atomics_;
  std::array<Clock, 2> barriers_;  ///< No thread is more than one barrier ahead of another.
  std::vector<std::size_t> barriers_passed_;

  std::mutex mutex_;  ///< Guards the tickets.
  std::condition_variable turn_changed_;
  std::uint64_t serving_ = 0, next_ticket_ = 0;
};

}  // namespace accsh::check
