#include "check/teams.hpp"

#include <exception>
#include <utility>

namespace accsh::check {
namespace {

thread_local bool has_given_up_turn = false;

/// Gives what `action` threw, if anything.
std::exception_ptr attempt(const std::function<void()>& action) {
  try {
    action();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

}  // namespace

void Teams::run_member(runtime::Thread& thread, const std::function<void()>& share) {
  const runtime::Seat& seat = thread.seat;
  if (seat.size == 1) return share();
  if (seat.number == 0) {
    timeline_.begin_team(seat.size);
    members_left_ = seat.size;
    barriers_passed_.assign(static_cast<std::size_t>(seat.size), 0);
    const std::scoped_lock lock(mutex_);
    next_ticket_ = static_cast<std::uint64_t>(seat.size);
  }
  // The threads begin in the order of their numbers, so that every run finds the same.
  await_turn(static_cast<std::uint64_t>(seat.number), seat.number);

  const std::size_t locals = thread.locals.mark();
  const std::size_t regions = thread.regions.size();
  const std::exception_ptr failure = attempt(share);
  if (failure) {
    // The checker hears of what this undoes, so it cannot be left until the turn has ended.
    std::vector<const Site*> calls = std::move(thread.unwound_calls);
    thread.reset(locals, regions);
    thread.unwound_calls = std::move(calls);
  }
  leave();
  if (failure) std::rethrow_exception(failure);
}

void Teams::leave() { --members_left_ != 0 ? end_turn() : disband(); }

void Teams::disband() {
  timeline_.end_team();
  locks_.clear();
  const std::scoped_lock lock(mutex_);
  started_.clear();
  serving_ = 0;
}

void Teams::start(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  if (!timeline_.in_team()) next_ticket_ = 1;
  started_[id] = timeline_.add_thread();
  ++members_left_;
}

void Teams::run_started(std::uint64_t id, const std::function<void()>& life) {
  std::unique_lock lock(mutex_);
  const int thread = started_.at(id);
  lock.unlock();
  await_turn(take_ticket(), thread);
  life();
  timeline_.current().has_ended = true;
  --members_left_;
  end_turn();
}

void Teams::join(std::uint64_t id) {
  if (started_.empty()) return;
  if (members_left_ == 0) return disband();
  if (const auto ended = started_.find(id); ended != started_.end()) timeline_.await_thread(ended->second);
}

std::uint64_t Teams::take_ticket() {
  const std::scoped_lock lock(mutex_);
  return next_ticket_++;
}

void Teams::without_turn(const std::function<void()>& waiting) {
  if (has_given_up_turn || !timeline_.in_team() || timeline_.in_work()) return waiting();
  const auto thread = static_cast<int>(timeline_.current().number);
  end_turn();
  has_given_up_turn = true;
  const std::exception_ptr failure = attempt(waiting);
  has_given_up_turn = false;
  await_turn(take_ticket(), thread);
  if (failure) std::rethrow_exception(failure);
}

void Teams::yield() {
  without_turn([] {});
}

void Teams::barrier(const std::function<void()>& waiting) {
  Clock& clock = barriers_.at(barriers_passed_[static_cast<std::size_t>(timeline_.current().number)]++ % 2);
  timeline_.release(clock);
  without_turn(waiting);
  timeline_.acquire(clock);
  timeline_.current().last_barrier = timeline_.now();
}

void Teams::acquire(std::int64_t lock) {
  if (!timeline_.in_team()) return;
  timeline_.acquire(locks_[lock]);
  ++timeline_.current().locks_held;
}

void Teams::release(std::int64_t lock) {
  if (!timeline_.in_team()) return;
  timeline_.release(locks_[lock]);
  --timeline_.current().locks_held;
}

void Teams::synchronize_atomic() {
  if (!timeline_.in_team() || timeline_.in_work()) return;
  // A thread may draw a number of its own from a counter.
  if (Strand& thread = timeline_.current(); thread.loops.empty()) thread.knows_its_number = true;
  timeline_.acquire(atomics_);
  timeline_.release(atomics_);
}

void Teams::await_turn(std::uint64_t ticket, int thread) {
  std::unique_lock lock(mutex_);
  turn_changed_.wait(lock, [&] { return serving_ == ticket; });
  timeline_.run_thread(thread);
}

void Teams::end_turn() {
  const std::scoped_lock lock(mutex_);
  ++serving_;
  turn_changed_.notify_all();
}

}  // namespace accsh::check
