#include "runtime/gang_pool.hpp"

#include <sched.h>
#include <unistd.h>

#include <xmmintrin.h>
#include <algorithm>
#include <utility>

#include "runtime/alarm.hpp"
#include "runtime/cgroup.hpp"
#include "runtime/rank.hpp"
#include "runtime/runtime.hpp"
#include "runtime/waiting.hpp"

namespace accsh::runtime {
namespace {

/// Puts back what running a gang changes in a thread, however the gang ends.
class GangScope {
 public:
  explicit GangScope(Thread& thread) : thread_(thread), gang_(thread.gang), mark_(thread.locals.mark()) {}
  ~GangScope() {
    thread_.gang = gang_;
    thread_.locals.release(mark_);
  }
  GangScope(const GangScope&) = delete;
  GangScope& operator=(const GangScope&) = delete;

 private:
  Thread& thread_;
  Gang gang_;
  std::size_t mark_;
};

std::int64_t allowed_cores(pid_t process) {
  cpu_set_t allowed;
  return sched_getaffinity(process, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace

unsigned usable_cores() {
  const std::int64_t ranks = launched_rank().count_on_node;
  const std::int64_t own = allowed_cores(0);
  // The launcher has the cores of all its ranks. It may have bound each to a part of them, such as a socket.
  const std::int64_t all = std::max(own, allowed_cores(getppid()));
  const std::int64_t cores = own / ((ranks * own + all - 1) / all);
  const std::int64_t quota = cgroup_cores();
  return static_cast<unsigned>(
      std::max<std::int64_t>(quota == 0 ? cores : std::min(cores, quota / ranks), 1));
}

void GangJob::run(Thread& thread, std::uint64_t number) const {
  thread.runtime().alarm().check(where);
  const GangScope scope(thread);
  const auto linear = static_cast<std::int64_t>(is_reversed ? gangs() - 1 - number : number);
  const std::int64_t row = linear / grid[0];
  thread.gang = {arguments, {linear % grid[0], row % grid[1], row / grid[1]}, {grid[0], grid[1], grid[2]}};
  run_gang(thread);
}

GangPool::GangPool(Runtime& runtime, unsigned threads) : runtime_(runtime), shares_(threads) {
  if (threads > 1) runtime.note_threads();
  for (std::size_t number = 1; number < threads; ++number) {
    Share& share = shares_[number];
    share.number = number;
    // If the system refuses a thread, the others take its share.
    if (const auto worker = start_thread(threads, [this, &share] { serve(share); }))
      workers_.push_back(*worker);
  }
}

GangPool::~GangPool() {
  is_stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (const pthread_t worker : workers_) pthread_join(worker, nullptr);
}

bool GangPool::run(Thread& caller, const GangJob& job) {
  if (is_in_use_.exchange(true)) return false;
  const std::uint64_t each = job.gangs() / shares_.size(), extra = job.gangs() % shares_.size();
  std::uint64_t first = 0;
  for (Share& share : shares_) {
    share.next.store(first, std::memory_order_relaxed);
    first += each + (share.number < extra ? 1 : 0);
    share.end = first;
  }
  float_state_ = _mm_getcsr();
  job_ = &job;
  ++generation_;
  generation_.notify_all();

  work(caller, job, 0);
  job_ = nullptr;
  for (const Share& share : shares_) {
    for (unsigned spins = 0; share.is_working; ++spins) relax(spins);
  }

  if (raised_flags_.load(std::memory_order_relaxed) != 0)
    _mm_setcsr(_mm_getcsr() | raised_flags_.exchange(0));
  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  if (failure) {
    failed_gang_ = UINT64_MAX;
    caller.unwound_calls = failure_calls_;
  }
  is_in_use_ = false;
  if (failure) std::rethrow_exception(failure);
  return true;
}

void GangPool::serve(Share& own) {
  Thread thread(runtime_);
  for (std::uint32_t seen = await_job(0); !is_stopping_; seen = await_job(seen)) {
    // The caller clears `job_` and then reads this flag, so it waits for whoever saw the job.
    own.is_working = true;
    if (const GangJob* job = job_) {
      _mm_setcsr(float_state_);
      work(thread, *job, own.number);
      if (const unsigned raised = _mm_getcsr() & ~float_state_ & _MM_EXCEPT_MASK; raised != 0)
        raised_flags_ |= raised;
    }
    own.is_working.store(false, std::memory_order_release);
  }
}

std::uint32_t GangPool::await_job(std::uint32_t seen) const {
  await_change(generation_, seen, true);
  return generation_;
}

void GangPool::work(Thread& thread, const GangJob& job, std::size_t own) {
  for (std::size_t turn = 0; turn < shares_.size(); ++turn) {
    Share& share = shares_[(own + turn) % shares_.size()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const std::uint64_t gang = share.next.fetch_add(1, std::memory_order_relaxed);
      // Gangs below a failed one still run, so the same fault is reported every time.
      if (gang >= share.end || gang > failed_gang_.load(std::memory_order_relaxed)) break;
      try {
        job.run(thread, gang);
      } catch (...) {
        record_failure(thread, gang);
      }
    }
  }
}

void GangPool::record_failure(Thread& thread, std::uint64_t gang) {
  const std::scoped_lock lock(failure_mutex_);
  if (gang < failed_gang_) {
    failed_gang_ = gang;
    failure_ = std::current_exception();
    failure_calls_ = thread.unwound_calls;
  }
  thread.unwound_calls.clear();
}

}  // namespace accsh::runtime
