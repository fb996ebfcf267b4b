// The threads that a script starts with `pthread_create`, and the one way in which they wait for each other.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/thread.hpp"
#include "stdlib/threads/criticals.hpp"

namespace accsh::stdlib {

/// What the library keeps for one thread of the script, whoever started it.
struct ThreadData final : runtime::Attachment {
  struct Specific {
    std::uint32_t key = 0;
    runtime::Pointer value = runtime::null_pointer;
  };
  struct Cleanup {
    runtime::Address function;
    runtime::Pointer argument;
  };

  std::uint32_t id = 0;     ///< Its `pthread_t`, which is never 0.
  bool is_started = false;  ///< By `pthread_create`.
  std::vector<Specific> specifics;
  std::vector<Cleanup> cleanups;
  std::vector<std::uint64_t> jump_frames;  ///< The calls with a `setjmp` that a `longjmp` can go back to.
};

class Threads {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;

  static constexpr std::uint32_t most_keys = 1024;

  explicit Threads(runtime::Runtime& runtime) : runtime_(runtime) {}

  ThreadData& data_of(runtime::Thread& thread);
  [[nodiscard]] const std::atomic<bool>& has_any() const { return has_any_; }

  // These give 0 or a code of `errno`, as POSIX's do.
  int start(const runtime::Call& call, runtime::Pointer id_cell, runtime::Address function,
            runtime::Pointer argument, bool is_detached);
  int join(const runtime::Call& call, std::uint64_t id, runtime::Pointer& result);
  int detach(std::uint64_t id);
  [[noreturn]] void exit(const runtime::Call& call, runtime::Pointer result);

  /// Sleeps until `key` is woken, unless `is_blocked` says no once a waker could find this thread. Gives
  /// false at the deadline. It is a fault if all threads sleep for good.
  bool wait(const runtime::Call& call, std::uint64_t key, const std::function<bool()>& is_blocked,
            Deadline deadline = {});
  void wake(std::uint64_t key, bool wakes_all);

  /// For the end of a run, which `failure` has cut short if it is not null. Stops the threads and waits for
  /// them, unless the process is about to end. Throws what a thread failed with, unless `failure` is
  /// another's.
  void end(runtime::Thread& caller, bool ends_process, const std::exception_ptr& failure);

  // Of `pthread_key_create`. No key is 0, and `key % most_keys` is its place in a thread's `specifics`.
  std::optional<std::uint32_t> add_key(runtime::Address destructor);
  bool remove_key(std::uint32_t key);
  [[nodiscard]] bool has_key(std::uint32_t key) const {
    return key != 0 && keys_.at(key % most_keys).key == key;
  }

  Criticals criticals{*this};
  std::atomic<const runtime::Thread*> user_of_team_pool = nullptr;
  std::atomic<std::uint64_t> last_jump_frame = 0;

 private:
  struct Started {
    bool is_detached = false;
    bool has_ended = false;
    runtime::Pointer result = runtime::null_pointer;
  };
  struct Waiter {
    std::uint64_t key = 0;
    bool is_stuck = false;  ///< It counts in `stuck_`.
    bool is_woken = false;
    std::condition_variable signal;
  };
  struct Key {
    std::atomic<std::uint32_t> key = 0;
    std::atomic<runtime::Address> destructor = 0;
  };

  runtime::Pointer run(runtime::Thread& thread, runtime::Address function, runtime::Pointer argument,
                       const Site& site);
  // `wait` and `end` without what `--check` needs around them.
  bool sleep(const runtime::Call& call, std::uint64_t key, const std::function<bool()>& is_blocked,
             Deadline deadline);
  void stop(runtime::Thread& caller, bool ends_process, const std::exception_ptr& failure);
  void destroy_specifics(runtime::Thread& thread, const Site& site);
  void fail(const runtime::Thread& thread);
  void retire(std::uint32_t id, runtime::Pointer result);
  void wake_locked(std::uint64_t key, bool wakes_all);
  void reap();

  runtime::Runtime& runtime_;
  std::atomic<bool> has_any_ = false;
  std::atomic<std::uint32_t> last_id_ = 0;
  std::atomic<int> waiting_ = 0;
  std::array<Key, most_keys> keys_;

  std::mutex mutex_;  ///< Guards the rest, and changes of `keys_`.
  std::condition_variable retired_;
  std::map<std::uint64_t, Started> started_;
  std::vector<pthread_t> unreaped_;
  std::list<Waiter*> waiters_;
  int stuck_ = 0;  ///< Threads outside teams that wait with no deadline.
  std::uint32_t last_key_ = 0;
  bool is_ending_ = false;
  std::exception_ptr failure_;
  std::vector<const Site*> failure_calls_;
};

/// Calls a script's function that takes one pointer.
runtime::Pointer call_with_pointer(runtime::Thread& thread, runtime::Address function,
                                   runtime::Pointer argument, Scalar result, const Site& site);

class Table;

// The parts, each in the file of its name.
void add_locks_of_posix(Table& table);
void add_threads_of_c11(Table& table);

}  // namespace accsh::stdlib
