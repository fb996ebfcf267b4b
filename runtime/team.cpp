#include "runtime/team.hpp"

#include <algorithm>
#include <utility>

#include "runtime/waiting.hpp"
#include "support/diagnostic.hpp"

namespace accsh::runtime {
namespace {

/// Unwinds a thread whose team has failed. It never leaves the team.
struct Cancelled {};

Fault left_alone(const Site& site) {
  return {Kind::nesting, site.where,
          "this waits for a thread that has left the 'parallel' region; all threads of a team must meet the "
          "same barriers, 'for' loops and 'single' constructs"};
}

/// Without a chunk size, the first threads get one iteration more than the others.
std::int64_t fixed_chunk(const SharedLoop& loop, const Seat& seat, std::int64_t round) {
  if (loop.chunk > 0) {
    const std::int64_t number = round * seat.size + seat.number;
    return number <= (loop.iterations - 1) / loop.chunk ? number * loop.chunk : -1;
  }
  if (round > 0 || seat.number >= loop.iterations) return -1;
  return loop.iterations / seat.size * seat.number +
         std::min<std::int64_t>(seat.number, loop.iterations % seat.size);
}

std::int64_t claim_chunk(const SharedLoop& loop, Seat& seat) {
  std::atomic<std::uint64_t>& claimed = seat.team->work_claimed();
  const auto count = static_cast<std::uint64_t>(loop.iterations);
  for (std::uint64_t seen = claimed; seen - seat.work_passed < count;) {
    const auto first = static_cast<std::int64_t>(seen - seat.work_passed);
    const auto end = static_cast<std::uint64_t>(loop.chunk_end(seat, first));
    if (claimed.compare_exchange_weak(seen, seat.work_passed + end)) return first;
  }
  seat.work_passed += count;
  return -1;
}

}  // namespace

Team::~Team() {
  if (tasks_) tasks_->close();
}

void Team::await(const Site& site, const std::function<bool()>& is_ready) {
  for (;;) {
    const std::uint32_t seen = changes_;
    check();
    if (is_ready()) return;
    alarm_.check(site.where);
    if (may_spin_ && spin_for_change(changes_, seen)) continue;
    if (is_last_to_stall(seen)) {
      throw Fault(
          Kind::nesting, site.where,
          "this would wait for ever, as each other thread of the team waits too or has left the region; "
          "unset every lock that is set, and meet no barrier while holding one or inside 'critical'");
    }
    changes_.wait(seen);
  }
}

/// A thread announces all that it changes before it waits. So if all stall at one count, none will go on.
bool Team::is_last_to_stall(std::uint32_t seen) {
  const std::scoped_lock lock(mutex_);
  const auto gone = static_cast<std::size_t>(
      std::ranges::count_if(has_left_, [](const auto& flag) { return flag.load(); }));
  if (changes_ != seen || (tasks_ && tasks_->awaits_event())) return false;
  if (std::exchange(stall_, seen) != seen) stalled_ = 0;
  return ++stalled_ + gone == size();
}

/// A lock is mostly held for a moment. Each look at it takes its cache line from the holder, so they get
/// rarer.
void Team::await_lock(const Site& site, const std::function<bool()>& try_lock) {
  constexpr unsigned most_pauses = 1024;
  for (unsigned pauses = 4; may_spin_ && pauses <= most_pauses; pauses *= 2) {
    for (unsigned spins = 0; spins < pauses; ++spins) relax(spins);
    if (try_lock()) return;
  }
  ++lock_waiters_;  // If the wait throws, the team is at its end.
  await(site, try_lock);
  --lock_waiters_;
}

void Team::announce() {
  ++changes_;
  changes_.notify_all();
}

void Team::barrier(Thread& thread, const Site& site) {
  check();
  const std::uint32_t passed = barriers_passed_;
  const auto is_open = [&] { return barriers_passed_ != passed; };
  const auto help = [&] {
    while (tasks_ && tasks_->run_any(thread, is_open)) check();
  };
  if (++at_barrier_ == has_left_.size()) {
    if (tasks_) await(site, [&] { return help(), tasks_->is_idle(); });
    at_barrier_ = 0;
    ++barriers_passed_;
    return announce();
  }
  const auto may_pass = [&] {
    help();
    // Read first: a thread that left after this barrier has counted it as passed.
    const bool is_one_gone = std::ranges::any_of(has_left_, [](const auto& flag) { return flag.load(); });
    if (is_open()) return true;
    if (is_one_gone) throw left_alone(site);
    return false;
  };
  await(site, std::cref(may_pass));
}

void Team::await_order(const Seat& seat, const Site& site) {
  await(site, [&] { return ordered_ >= seat.ordered_chunk; });
}

void Team::pass_order(std::uint64_t iterations) {
  ordered_ += iterations;
  announce();
}

void Team::await_turn(Seat& seat, const Site& site) {
  const std::uint64_t own = seat.turns_taken++ * has_left_.size() + static_cast<std::uint64_t>(seat.number);
  await(site, [&] {
    const std::uint64_t turn = turn_;
    if (has_left_[turn % has_left_.size()] && turn_ == turn) throw left_alone(site);
    return turn == own;
  });
}

void Team::pass_turn() {
  ++turn_;
  announce();
}

Team::Critical& Team::critical_named(std::int64_t name) {
  const auto find = [&] {
    Critical* each = newest_critical_;
    while (each != nullptr && each->name != name) each = each->next;
    return each;
  };
  if (Critical* known = find()) return *known;
  const std::scoped_lock lock(mutex_);
  if (Critical* known = find()) return *known;
  Critical& added = criticals_.emplace_front();
  added.name = name;
  added.next = newest_critical_;
  newest_critical_ = &added;
  return added;
}

void Team::enter_critical(const Thread& thread, std::int64_t name, const Site& site) {
  check();
  std::atomic<const Thread*>& holder = critical_named(name).holder;
  const auto try_lock = [&] {
    const Thread* seen = holder;
    if (seen != &thread) return seen == nullptr && holder.compare_exchange_strong(seen, &thread);
    throw Fault(Kind::nesting, site.where,
                "this thread is in a 'critical' section of the same name already, and would wait for itself; "
                "give the two different names");
  };
  if (!try_lock()) await_lock(site, std::cref(try_lock));
}

void Team::leave_critical(std::int64_t name) {
  critical_named(name).holder = nullptr;
  note_unlocked();
}

void Team::check() const {
  if (has_failed_) throw Cancelled{};
}

void Team::leave(int number) {
  has_left_[static_cast<std::size_t>(number)] = true;
  announce();
}

void Team::fail(const Thread& thread) {
  const std::scoped_lock lock(mutex_);
  if (has_failed_) return;
  failure_ = std::current_exception();
  failure_calls_ = thread.unwound_calls;
  has_failed_ = true;
  alarm_.stop_threads();
  announce();
}

void Team::rethrow_failure(Thread& caller) const {
  if (!has_failed_) return;
  caller.unwound_calls = failure_calls_;
  std::rethrow_exception(failure_);
}

std::int64_t SharedLoop::next_chunk(Seat& seat, std::int64_t round) const {
  if (iterations <= 0) return -1;
  if (seat.size == 1) return round == 0 ? 0 : -1;
  seat.team->check();
  return chunking == Chunking::fixed ? fixed_chunk(*this, seat, round) : claim_chunk(*this, seat);
}

std::int64_t SharedLoop::chunk_end(const Seat& seat, std::int64_t first) const {
  if (seat.size == 1) return iterations;
  const std::int64_t left = iterations - first;
  std::int64_t length = std::max<std::int64_t>(chunk, 1);
  if (chunking == Chunking::guided) {
    length = std::max(length, (left - 1) / seat.size + 1);
  } else if (chunking == Chunking::fixed && chunk <= 0) {
    length = iterations / seat.size + (seat.number < iterations % seat.size ? 1 : 0);
  }
  return first + std::min(length, left);
}

bool claim_single(Seat& seat) {
  if (seat.size == 1) return true;
  std::uint64_t unclaimed = seat.work_passed++;
  return seat.team->work_claimed().compare_exchange_strong(unclaimed, seat.work_passed);
}

}  // namespace accsh::runtime
