// The host threads that run the gangs of a launch side by side.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

#include "runtime/thread.hpp"

namespace accsh::runtime {

/// The cores that the process may use, by its affinity and its cgroup's quota, shared among the node's ranks.
unsigned usable_cores();

struct GangJob {
  const std::function<void(Thread&)>& run_gang;
  const Value* arguments;
  std::array<std::uint32_t, 3> grid;
  Location where;
  bool is_reversed = false;  ///< The last gang begins first.

  [[nodiscard]] std::uint64_t gangs() const { return std::uint64_t{grid[0]} * grid[1] * grid[2]; }

  /// Runs one gang, numbered with x varying fastest, and leaves `thread` as it found it.
  void run(Thread& thread, std::uint64_t number) const;
};

/// Each thread owns the same share of the gangs at every launch, so their data stays in its cache, and takes
/// from the others' shares when its own is done. Workers spin for a moment between launches, then sleep.
class GangPool {
 public:
  /// The thread that calls `run` counts as one of `threads`.
  GangPool(Runtime& runtime, unsigned threads);
  ~GangPool();
  GangPool(const GangPool&) = delete;
  GangPool& operator=(const GangPool&) = delete;

  /// Fewer than were asked for if the system has refused some.
  [[nodiscard]] std::size_t threads() const { return workers_.size() + 1; }

  /// Throws what the lowest gang that failed threw. Gives false, having run nothing, if the pool is in use.
  [[nodiscard]] bool run(Thread& caller, const GangJob& job);

 private:
  struct alignas(64) Share {
    std::atomic<std::uint64_t> next = 0;
    std::uint64_t end = 0;
    std::atomic<bool> is_working = false;
    std::size_t number = 0;
  };

  void serve(Share& own);
  std::uint32_t await_job(std::uint32_t seen) const;
  void work(Thread& thread, const GangJob& job, std::size_t own);
  void record_failure(Thread& thread, std::uint64_t gang);

  Runtime& runtime_;
  std::deque<Share> shares_;  ///< The caller's, then each worker's.
  std::vector<pthread_t> workers_;
  std::atomic<bool> is_in_use_ = false;

  alignas(64) std::atomic<std::uint32_t> generation_ = 0;
  std::atomic<const GangJob*> job_ = nullptr;  ///< Null once every gang is taken: a late worker stays out.
  std::atomic<bool> is_stopping_ = false;
  unsigned float_state_ = 0;  ///< The caller's MXCSR, which the workers take: its rounding and its flags.
  std::atomic<unsigned> raised_flags_ = 0;  ///< Those that they have added.
  std::atomic<std::uint64_t> failed_gang_ = UINT64_MAX;

  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<const Site*> failure_calls_;
};

}  // namespace accsh::runtime
