#include "stdlib/threads/threads.hpp"

#include "runtime/alarm.hpp"
#include "runtime/monitor.hpp"
#include "runtime/runtime.hpp"
#include "stdlib/checked.hpp"
#include "support/native_thread.hpp"

namespace accsh::stdlib {
namespace {

using Cause = runtime::Alarm::Cause;

/// Unwinds a thread that has called `pthread_exit`.
struct ThreadExit {
  Pointer result;
};

/// What is waited for until a thread ends. No address is one of these, and 0 stands for any thread.
constexpr std::uint64_t end_of_thread(std::uint64_t id) { return 1ULL << 63 | id; }

/// How long a sleeping thread may overlook the alarm.
constexpr std::chrono::milliseconds alarm_period{20};

/// Whether it only says that the alarm stopped a thread, and not why.
bool is_interruption(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Fault& fault) {
    return fault.diagnostic.kind == Kind::interrupted;
  } catch (...) {
    return false;
  }
}

}  // namespace

Pointer call_with_pointer(runtime::Thread& thread, runtime::Address function, Pointer argument, Scalar result,
                          const Site& site) {
  // Programs start `void f(void)` and its like as threads, which does no harm under gcc.
  const auto index = static_cast<std::uint32_t>((function - first_function_address) / 16);
  const Signature* actual = thread.runtime().functions->signature(index);
  Signature signature{result, {Scalar::ptr}};
  if (actual != nullptr && actual->parameters.empty()) signature.parameters.clear();
  if (actual != nullptr && actual->result != result) signature.result = Scalar::none;

  const runtime::Value given{.pointer = argument};
  runtime::Value returned{};
  thread.call_pointer(function, signature, &given, returned, site);
  return signature.result == Scalar::ptr ? returned.pointer : null_pointer;
}

ThreadData& Threads::data_of(runtime::Thread& thread) {
  if (thread.library == nullptr) {
    thread.library = std::make_unique<ThreadData>();
    static_cast<ThreadData&>(*thread.library).id = ++last_id_;
  }
  return static_cast<ThreadData&>(*thread.library);
}

int Threads::start(const Call& call, Pointer id_cell, runtime::Address function, Pointer argument,
                   bool is_detached) {
  reap();
  const std::uint32_t id = ++last_id_;
  store<std::uint64_t>(call, id_cell, id);
  auto pause = std::make_shared<runtime::Watches::Pause>(runtime_.memory().watches);
  runtime::Selection selection = call.thread->selection;
  selection.is_own = false;

  runtime::Monitor* monitor = runtime_.memory().monitor;
  auto body = [=, this, pause = std::move(pause), &site = *call.site]() mutable {
    Pointer result = null_pointer;
    const auto life = [&] {
      runtime::Thread thread(runtime_);
      thread.selection = selection;
      try {
        ThreadData& data = data_of(thread);
        data.id = id;
        data.is_started = true;
        result = run(thread, function, argument, site);
      } catch (...) {
        fail(thread);
      }
    };
    monitor != nullptr ? monitor->run_started(id, life) : life();
    pause.reset();
    retire(id, result);
  };

  runtime_.note_threads();
  if (monitor != nullptr) monitor->starts_thread(id);
  const std::scoped_lock lock(mutex_);
  started_[id].is_detached = is_detached;
  has_any_ = true;
  if (start_thread(static_cast<std::size_t>(++runtime_.script_threads), std::move(body))) return 0;
  --runtime_.script_threads;
  started_.erase(id);
  return EAGAIN;
}

Pointer Threads::run(runtime::Thread& thread, runtime::Address function, Pointer argument, const Site& site) {
  Pointer result = null_pointer;
  try {
    result = call_with_pointer(thread, function, argument, Scalar::ptr, site);
  } catch (const ThreadExit& exit) {
    result = exit.result;
    thread.reset();
  }
  destroy_specifics(thread, site);
  thread.catch_up();
  return result;
}

void Threads::destroy_specifics(runtime::Thread& thread, const Site& site) {
  constexpr int rounds = 4;  // A destructor may set a value again.
  std::vector<ThreadData::Specific>& specifics = data_of(thread).specifics;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t place = 0; place < specifics.size(); ++place) {
      const runtime::Address destructor = keys_.at(place).destructor;
      if (is_null(specifics[place].value) || !has_key(specifics[place].key) || destructor == 0) continue;
      call_with_pointer(thread, destructor, std::exchange(specifics[place].value, null_pointer), Scalar::none,
                        site);
    }
  }
}

/// The first fault or `exit` of a thread is the program's.
void Threads::fail(const runtime::Thread& thread) {
  const std::scoped_lock lock(mutex_);
  if (failure_ || is_ending_ || is_interruption(std::current_exception())) return;
  failure_ = std::current_exception();
  failure_calls_ = thread.unwound_calls;
  runtime_.alarm().raise(Cause::ended_program);
}

void Threads::retire(std::uint32_t id, Pointer result) {
  const std::scoped_lock lock(mutex_);
  Started& own = started_.at(id);
  own.has_ended = true;
  own.result = result;
  if (own.is_detached) started_.erase(id);
  unreaped_.push_back(::pthread_self());
  --runtime_.script_threads;
  wake_locked(end_of_thread(id), true);
  wake_locked(end_of_thread(0), true);
  retired_.notify_all();
}

void Threads::reap() {
  std::unique_lock lock(mutex_);
  const std::vector<pthread_t> ended = std::exchange(unreaped_, {});
  lock.unlock();
  for (const pthread_t handle : ended) ::pthread_join(handle, nullptr);
}

int Threads::join(const Call& call, std::uint64_t id, Pointer& result) {
  if (id == data_of(*call.thread).id) return EDEADLK;
  wait(call, end_of_thread(id), [&] {
    const auto found = started_.find(id);
    return found != started_.end() && !found->second.is_detached && !found->second.has_ended;
  });
  runtime_.alarm().check(call.site->where);  // The thread may have failed.

  const std::scoped_lock lock(mutex_);
  const auto found = started_.find(id);
  if (found == started_.end()) return ESRCH;
  if (found->second.is_detached) return EINVAL;
  if (runtime::Monitor* monitor = runtime_.memory().monitor) monitor->joined(id);
  result = found->second.result;
  started_.erase(found);
  return 0;
}

int Threads::detach(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = started_.find(id);
  if (found == started_.end()) return ESRCH;
  if (std::exchange(found->second.is_detached, true)) return EINVAL;
  if (found->second.has_ended) started_.erase(found);
  return 0;
}

void Threads::exit(const Call& call, Pointer result) {
  runtime::Thread& thread = *call.thread;
  if (thread.seat.level != 0 || thread.seat.team != nullptr) {
    throw Fault(Kind::nesting, call.site->where,
                "a thread cannot end within a 'parallel' region, or in a library's callback");
  }
  ThreadData& data = data_of(thread);
  while (!data.cleanups.empty()) {
    const ThreadData::Cleanup cleanup = data.cleanups.back();
    data.cleanups.pop_back();
    call_with_pointer(thread, cleanup.function, cleanup.argument, Scalar::none, *call.site);
  }
  if (data.is_started) throw ThreadExit{result};

  // The program ends with its last thread.
  destroy_specifics(thread, *call.site);
  const auto has_others = [&] { return runtime_.script_threads != 0; };
  while (has_others()) wait(call, end_of_thread(0), has_others);
  runtime_.alarm().check(call.site->where);
  throw runtime::ScriptExit{0};
}

bool Threads::wait(const Call& call, std::uint64_t key, const std::function<bool()>& is_blocked,
                   Deadline deadline) {
  runtime::Monitor* monitor = runtime_.memory().monitor;
  if (monitor == nullptr) return sleep(call, key, is_blocked, deadline);
  bool is_in_time = false;
  monitor->await_others([&] { is_in_time = sleep(call, key, is_blocked, deadline); });
  return is_in_time;
}

bool Threads::sleep(const Call& call, std::uint64_t key, const std::function<bool()>& is_blocked,
                    Deadline deadline) {
  using Clock = std::chrono::steady_clock;
  Waiter waiter{.key = key, .is_stuck = !deadline && call.thread->seat.team == nullptr};
  std::unique_lock lock(mutex_);
  const auto place = waiters_.insert(waiters_.end(), &waiter);
  ++waiting_;
  stuck_ += waiter.is_stuck ? 1 : 0;

  const runtime::Alarm& alarm = runtime_.alarm();
  const auto is_deadlock = [&] { return waiter.is_stuck && stuck_ > runtime_.script_threads; };
  const auto is_late = [&] { return deadline && Clock::now() >= *deadline; };
  waiter.is_woken = !is_blocked();
  while (!waiter.is_woken && !alarm.is_raised() && !is_deadlock() && !is_late())
    waiter.signal.wait_until(
        lock, std::min(Clock::now() + alarm_period, deadline.value_or(Clock::time_point::max())));

  const bool was_deadlock = !waiter.is_woken && is_deadlock();
  stuck_ -= waiter.is_stuck ? 1 : 0;
  --waiting_;
  waiters_.erase(place);
  if (waiter.is_woken) return true;
  alarm.check(call.site->where);
  if (was_deadlock)
    throw Fault(Kind::nesting, call.site->where,
                "'{}' would wait for ever, as every other thread waits too or has ended", call.site->name);
  return !is_late();
}

void Threads::wake(std::uint64_t key, bool wakes_all) {
  if (waiting_ == 0) return;
  const std::scoped_lock lock(mutex_);
  wake_locked(key, wakes_all);
}

void Threads::wake_locked(std::uint64_t key, bool wakes_all) {
  for (Waiter* waiter : waiters_) {
    if (waiter->key != key || std::exchange(waiter->is_woken, true)) continue;
    if (std::exchange(waiter->is_stuck, false)) --stuck_;
    waiter->signal.notify_one();
    if (!wakes_all) return;
  }
}

void Threads::end(runtime::Thread& caller, bool ends_process, const std::exception_ptr& failure) {
  runtime::Monitor* monitor = runtime_.memory().monitor;
  if (monitor == nullptr || ends_process) return stop(caller, ends_process, failure);
  monitor->await_others([&] { stop(caller, false, failure); });
  monitor->joined(0);
}

void Threads::stop(runtime::Thread& caller, bool ends_process, const std::exception_ptr& failure) {
  const bool was_stopped = failure && is_interruption(failure);
  const auto have_ended = [&] { return runtime_.script_threads == 0; };
  std::unique_lock lock(mutex_);
  // The thread whose team has raised the alarm may still be on its way out.
  if (was_stopped) retired_.wait_for(lock, std::chrono::seconds(1), [&] { return failure_ || have_ended(); });
  is_ending_ = true;
  const std::exception_ptr first = std::exchange(failure_, nullptr);

  if (!ends_process) {
    if (!have_ended() && !runtime_.alarm().is_raised()) runtime_.alarm().raise(Cause::ended_program);
    retired_.wait(lock, have_ended);
    is_ending_ = has_any_ = false;
    lock.unlock();
    reap();
    criticals.open_all();
    runtime_.alarm().lower(Cause::ended_program);
  }
  if (!first || (failure && !was_stopped)) return;
  caller.unwound_calls = failure_calls_;
  std::rethrow_exception(first);
}

std::optional<std::uint32_t> Threads::add_key(runtime::Address destructor) {
  const std::scoped_lock lock(mutex_);
  for (std::uint32_t tries = 0; tries <= most_keys; ++tries) {
    Key& slot = keys_.at(++last_key_ % most_keys);
    if (slot.key != 0 || last_key_ == 0) continue;
    slot.destructor = destructor;
    return slot.key = last_key_;
  }
  return std::nullopt;
}

bool Threads::remove_key(std::uint32_t key) {
  return key != 0 && keys_.at(key % most_keys).key.compare_exchange_strong(key, 0);
}

}  // namespace accsh::stdlib
