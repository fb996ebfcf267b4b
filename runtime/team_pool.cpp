#include "runtime/team_pool.hpp"

#include <algorithm>
#include <utility>

#include "runtime/gang_pool.hpp"
#include "runtime/runtime.hpp"
#include "runtime/team.hpp"
#include "runtime/waiting.hpp"

namespace accsh::runtime {
namespace {

/// Gives a thread another seat for as long as it lives.
class Seated {
 public:
  Seated(Thread& thread, const Seat& seat) : thread_(thread), outer_(thread.seat) { thread.seat = seat; }
  ~Seated() { thread_.seat = outer_; }
  Seated(const Seated&) = delete;
  Seated& operator=(const Seated&) = delete;

 private:
  Thread& thread_;
  Seat outer_;
};

void wake(std::atomic<std::uint32_t>& calls) {
  ++calls;
  calls.notify_one();
}

}  // namespace

TeamPool::~TeamPool() {
  body_ = nullptr;
  for (Worker& worker : workers_) wake(worker.calls);
  for (const Worker& worker : workers_) pthread_join(worker.handle, nullptr);
}

int TeamPool::cores() {
  if (cores_ == 0) cores_ = static_cast<int>(usable_cores());
  return cores_;
}

void TeamPool::run(Thread& caller, std::int64_t wanted, bool shares_tasks, Location where, const Body& body) {
  const Seat outer = caller.seat;
  Seat seat{.team = outer.team,
            .level = outer.level + 1,
            .wanted_threads = outer.wanted_threads,
            .chunking = outer.chunking,
            .chunk = outer.chunk,
            .team_number = outer.team_number,
            .teams = outer.teams,
            .thread_limit = outer.thread_limit,
            .outer = &outer};
  if (outer.thread_limit > 0) wanted = std::min<std::int64_t>(wanted, outer.thread_limit);
  if (outer.team == nullptr)
    seat.size = hire(static_cast<int>(std::clamp<std::int64_t>(wanted, 1, most_threads)), where);
  if (seat.size == 1) {
    const Seated alone(caller, seat);
    return body(caller);
  }

  const bool may_spin = seat.size <= cores();
  Team team(seat.size, may_spin, runtime_.alarm());
  if (shares_tasks) team.share_tasks();
  seat.team = &team;
  seat_ = seat;
  selection_ = caller.selection;
  selection_.is_own = false;
  body_ = &body;
  working_ = static_cast<std::uint32_t>(seat.size - 1);
  for (int number = 1; number < seat.size; ++number) wake(workers_[number - 1].calls);
  work(caller, 0);
  for (std::uint32_t left = working_; left != 0; left = working_) await_change(working_, left, may_spin);
  runtime_.alarm().resume_threads();
  team.rethrow_failure(caller);
}

/// Gives the size of the largest team, up to `size`, that there are threads for.
int TeamPool::hire(int size, Location where) {
  for (int number = static_cast<int>(workers_.size()) + 1; number < size; ++number) {
    runtime_.note_threads();
    Worker& worker = workers_.emplace_back();
    worker.number = number;
    if (const auto handle = start_thread(size, [this, &worker] { serve(worker); })) {
      worker.handle = *handle;
      continue;
    }
    workers_.pop_back();
    if (!std::exchange(has_warned_, true)) runtime_.warn_of_refused_threads(number, size, where);
    return number;
  }
  return size;
}

void TeamPool::serve(Worker& worker) {
  Thread thread(runtime_);
  bool may_spin = false;
  for (std::uint32_t seen = 0;; ++seen) {
    await_change(worker.calls, seen, may_spin);
    if (body_ == nullptr) return;
    if (!thread.selection.is_own) thread.selection = selection_;
    work(thread, worker.number);
    thread.reset();
    may_spin = seat_.size <= cores();
    if (--working_ == 0) working_.notify_one();
  }
}

void TeamPool::work(Thread& thread, int number) const {
  const Seated seated(thread, seat_);
  thread.seat.number = number;
  const std::size_t regions = thread.regions.size();
  try {
    (*body_)(thread);
    seat_.team->leave(number);
  } catch (...) {
    seat_.team->fail(thread);
    thread.reset(thread.locals.mark(), regions);  // An open region may keep the others from its device.
  }
}

}  // namespace accsh::runtime
