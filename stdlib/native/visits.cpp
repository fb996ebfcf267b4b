#include "stdlib/native/visits.hpp"

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "runtime/native_work.hpp"
#include "runtime/runtime.hpp"
#include "runtime/team.hpp"
#include "stdlib/checked.hpp"

namespace accsh::stdlib::native {

struct Visits::Visit {
  explicit Visit(const Call& made)
      : call(made), selection(made.thread->selection), script_errno(made.thread->error_number_value) {}

  void hand_to_library() {
    work.emplace(*call.thread);
    errno = script_errno;
  }

  void hand_to_script() {
    script_errno = errno;
    work.reset();
  }

  const Call& call;
  const std::thread::id thread = std::this_thread::get_id();
  const runtime::Selection selection;
  int& script_errno;
  std::optional<runtime::NativeWork> work;
  std::exception_ptr failure;
  int guests = 0;  ///< Callbacks on the library's threads.
};

void Visits::call_out(const Call& call, const std::function<void()>& code) {
  Visit visit(call);
  {
    const std::scoped_lock lock(mutex_);
    visits_.push_back(&visit);
  }
  try {
    visit.hand_to_library();
    code();
    visit.hand_to_script();
  } catch (...) {
    leave(visit);
    throw;
  }
  leave(visit);
  if (visit.failure) std::rethrow_exception(visit.failure);
  raise_stray(call.site->where);
}

void Visits::leave(Visit& visit) {
  std::unique_lock lock(mutex_);
  std::erase(visits_, &visit);
  guest_left_.wait(lock, [&] { return visit.guests == 0; });
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory for the name could.
void Visits::call_back(const std::string& name, const std::function<void(const Call&)>& code) noexcept {
  std::unique_lock lock(mutex_);
  if (visits_.empty()) {
    if (stray_.empty()) stray_ = name;
    return;
  }
  const auto own = std::find_if(visits_.rbegin(), visits_.rend(),
                                [](const Visit* each) { return each->thread == std::this_thread::get_id(); });
  const bool is_guest = own == visits_.rend();
  Visit& visit = is_guest ? *visits_.front() : **own;
  if (visit.failure) return;
  if (is_guest) ++visit.guests;
  lock.unlock();

  std::exception_ptr failure;
  try {
    is_guest ? run_as_guest(visit, name, code) : run_on_caller(visit, code);
  } catch (...) {
    failure = std::current_exception();
  }
  if (!is_guest && !failure) return;
  lock.lock();
  if (!visit.failure) visit.failure = failure;
  if (is_guest && --visit.guests == 0) guest_left_.notify_all();
}

void Visits::run_on_caller(Visit& visit, const std::function<void(const Call&)>& code) {
  visit.hand_to_script();
  code(visit.call);
  visit.hand_to_library();
}

void Visits::run_as_guest(Visit& visit, const std::string& name,
                          const std::function<void(const Call&)>& code) {
  const Site& site = *visit.call.site;
  if (monitor_of(visit.call) != nullptr) {
    throw Fault(
        Kind::unsupported, site.where,
        "'{}' calls '{}' on a thread of its own, which --check cannot follow; have the library use one "
        "thread",
        site.name, name);
  }
  runtime::Runtime& runtime = visit.call.thread->runtime();
  runtime::Team team(1, false, runtime.alarm());  // So a `parallel` region is nested, and needs no threads.
  runtime::Thread guest(runtime);
  guest.seat.team = &team;
  guest.selection = visit.selection;
  code({.thread = &guest, .site = &site});
  guest.catch_up();
}

void Visits::raise_stray(Location where) {
  const std::scoped_lock lock(mutex_);
  if (stray_.empty()) return;
  throw Fault(
      Kind::bad_call, where,
      "a native library called '{}' while the script was in no native call, so that did not run; have the "
      "library call back only before its function returns",
      std::exchange(stray_, {}));
}

}  // namespace accsh::stdlib::native
