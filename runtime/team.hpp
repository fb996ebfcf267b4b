// The host threads that run an OpenMP `parallel` region, and the ways in which they wait for each other.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <forward_list>
#include <functional>
#include <mutex>
#include <vector>

#include "runtime/alarm.hpp"
#include "runtime/tasks.hpp"
#include "runtime/thread.hpp"
#include "support/offload.hpp"

namespace accsh::runtime {

/// What the threads of one region share. Once one of them has failed, each of the others is unwound where
/// it next waits, polls the alarm or asks for work. When all wait for each other, that is a fault.
class Team {
 public:
  /// Threads spin before they sleep only if `may_spin`: each has a core of its own.
  Team(int size, bool may_spin, Alarm& alarm)
      : may_spin_(may_spin), has_left_(static_cast<std::size_t>(size)), alarm_(alarm) {}
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  /// Before its threads begin. Without this, each runs the tasks that it makes.
  void share_tasks() { tasks_ = std::make_shared<TaskPool>(this, size()); }
  [[nodiscard]] const std::shared_ptr<TaskPool>& tasks() const { return tasks_; }

  /// The threads run the team's tasks while they wait, and none is left afterwards.
  void barrier(Thread& thread, const Site& site);

  /// Returns once `is_ready` holds. Whoever may have made it hold calls `announce`.
  void await(const Site& site, const std::function<bool()>& is_ready);
  void announce();

  /// For `ordered`: waits until all iterations before the thread's chunk have ended, and ends so many more.
  void await_order(const Seat& seat, const Site& site);
  void pass_order(std::uint64_t iterations);

  /// Lets threads go on one at a time, in the order of their numbers. Each ends its turn with `pass_turn`.
  void await_turn(Seat& seat, const Site& site);
  void pass_turn();

  void enter_critical(const Thread& thread, std::int64_t name, const Site& site);
  void leave_critical(std::int64_t name);

  /// For a lock that was found taken. `try_lock` is called until it succeeds.
  void await_lock(const Site& site, const std::function<bool()>& try_lock);

  /// To be called after a lock has been opened, by a sequentially consistent store.
  void note_unlocked() {
    if (lock_waiters_ != 0) announce();
  }

  [[nodiscard]] std::size_t size() const { return has_left_.size(); }

  /// The iterations that threads have claimed, of all dynamic loops so far. As it never goes back, a thread
  /// may be any number of `nowait` loops ahead of another.
  std::atomic<std::uint64_t>& work_claimed() { return work_claimed_; }

  /// What one thread leaves for the others. Barriers order its uses.
  Pointer& offered() { return offered_; }

  /// Unwinds the calling thread if another has failed.
  void check() const;

  /// Each thread calls one of these as it ends: `fail` in the handler of what it threw.
  void leave(int number);
  void fail(const Thread& thread);

  /// Once all have ended: throws what the first to fail threw, as if `caller` had.
  void rethrow_failure(Thread& caller) const;

 private:
  struct alignas(64) Critical {
    std::atomic<const Thread*> holder = nullptr;
    std::int64_t name = 0;
    Critical* next = nullptr;
  };

  Critical& critical_named(std::int64_t name);

  [[nodiscard]] bool is_last_to_stall(std::uint32_t seen);

  const bool may_spin_;
  std::shared_ptr<TaskPool> tasks_;
  Pointer offered_ = null_pointer;
  std::vector<std::atomic<bool>> has_left_;  ///< For each thread.
  std::atomic<bool> has_failed_ = false;
  std::atomic<Critical*> newest_critical_ = nullptr;    ///< A list, which only grows.
  std::atomic<std::uint32_t> lock_waiters_ = 0;         ///< Those that no longer spin on the lock itself.
  alignas(64) std::atomic<std::uint32_t> changes_ = 0;  ///< Counts all that a waiting thread may wait for.
  std::atomic<std::uint32_t> barriers_passed_ = 0;
  std::atomic<std::uint64_t> turn_ = 0;
  std::atomic<std::uint64_t> ordered_ = 0;
  alignas(64) std::atomic<std::size_t> at_barrier_ = 0;
  alignas(64) std::atomic<std::uint64_t> work_claimed_ = 0;

  alignas(64) std::mutex mutex_;  ///< Guards the rest.
  std::forward_list<Critical> criticals_;
  std::uint32_t stall_ = 0;  ///< A value of `changes_`,
  std::size_t stalled_ = 0;  ///< and how many threads have found that they cannot go on at it.
  std::exception_ptr failure_;
  std::vector<const Site*> failure_calls_;

  Alarm& alarm_;
  Alarm::Echo echo_{alarm_, changes_};  ///< So that an interrupt wakes those that sleep.
};

/// A loop of `iterations`, numbered from 0, that a team shares out in chunks.
struct SharedLoop {
  Chunking chunking = Chunking::fixed;
  std::int64_t iterations = 0;
  std::int64_t chunk = 0;  ///< Not positive: none is stated.

  /// The first iteration of the thread's next chunk, or -1. Ask until then; `round` counts the times.
  [[nodiscard]] std::int64_t next_chunk(Seat& seat, std::int64_t round) const;
  [[nodiscard]] std::int64_t chunk_end(const Seat& seat, std::int64_t first) const;
};

/// True for the first thread of the team that comes to this `single` construct.
bool claim_single(Seat& seat);

}  // namespace accsh::runtime
