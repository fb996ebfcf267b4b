#include "runtime/alarm.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace accsh::runtime {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

/// An idle watchdog looks for a run once in each time limit, but no more often than this.
constexpr auto shortest_nap = 1ms;
constexpr auto longest_nap = 1h;

/// How long a script's `sleep` may overlook the alarm.
constexpr auto sleep_slice = 10ms;

}  // namespace

Alarm::Echo::Echo(Alarm& alarm, Word& word) : alarm_(alarm) {
  for (std::atomic<Word*>& slot : alarm.echoes_) {
    Word* free = nullptr;
    if (!slot.compare_exchange_strong(free, &word)) continue;
    slot_ = &slot;
    if (alarm.cause_ != 0) ++word;
    return;
  }
  throw Fault(Kind::limit, {}, "an engine can use at most {} GPUs", alarm.echoes_.size() - 1);
}

Alarm::Echo::~Echo() {
  *slot_ = nullptr;
  alarm_.await_raisers();
}

Alarm::Alarm(std::chrono::nanoseconds time_limit) : time_limit_(time_limit) {
  if (has_time_limit()) watchdog_ = std::jthread([this](const std::stop_token& stop) { keep_time(stop); });
}

void Alarm::raise(Cause cause) noexcept {
  ++raisers_;
  if (!change(Cause::failed_thread, cause) && !change(Cause::none, cause))
    change(Cause::failed_thread, cause);
  ring();
  --raisers_;
}

bool Alarm::change(Cause from, Cause to) noexcept {
  auto expected = static_cast<std::uint32_t>(from);
  return cause_.compare_exchange_strong(expected, static_cast<std::uint32_t>(to));
}

void Alarm::ring() noexcept {
  for (Word* echo : echoes_) {
    if (echo == nullptr) continue;
    ++*echo;
    echo->notify_all();
  }
}

void Alarm::await_raisers() const {
  while (raisers_ != 0) std::this_thread::yield();
}

/// Whatever a `raise` does meanwhile, the echoes end up agreeing with the cause.
void Alarm::clear() {
  cause_ = 0;
  await_raisers();
  for (Word* echo : echoes_) {
    if (echo != nullptr) *echo = 0;
  }
  if (cause_ != 0) ring();
}

void Alarm::fail(Location where) const {
  if (static_cast<Cause>(cause_.load()) != Cause::timeout)
    throw Fault(Kind::interrupted, where, "the script was interrupted");
  fail_timeout(where);
}

/// The watchdog takes the start of a run away only when that is overdue.
bool Alarm::is_overdue() const {
  const Clock::rep started = started_;
  return started <= overdue || Clock::now().time_since_epoch() - Clock::duration(started) > time_limit_;
}

void Alarm::fail_timeout(Location where) const {
  throw Fault(Kind::timeout, where, "the script ran for longer than its time limit of {:g} s",
              Seconds(time_limit_).count());
}

void Alarm::sleep(Seconds time, Location where) const {
  const Clock::time_point start = Clock::now();
  for (Seconds left = time; left > 0s; left = time - (Clock::now() - start)) {
    std::this_thread::sleep_for(std::min<Seconds>(left, sleep_slice));
    check(where);
  }
}

/// A run only leaves word of when it began, so it makes no call of the system.
void Alarm::keep_time(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stop.stop_requested()) {
    Clock::rep started = started_;
    Clock::duration nap = std::max<Clock::duration>(time_limit_, shortest_nap);
    if (started != no_run) {
      const auto left = time_limit_ - (Clock::now().time_since_epoch() - Clock::duration(started));
      if (left > 0s) {
        nap = left;
      } else if (started_.compare_exchange_strong(started, overdue)) {
        raise(Cause::timeout);
        started_ = no_run;
      }
    }
    stopped.wait_for(lock, stop, std::min<Clock::duration>(nap, longest_nap), [] { return false; });
  }
}

/// An alarm that is due for this run must not be raised in the next.
void Alarm::stop_clock() {
  Clock::rep started = started_;
  if (started != overdue && started_.compare_exchange_strong(started, no_run)) return;
  while (started_ != no_run) std::this_thread::yield();
}

}  // namespace accsh::runtime
