// OpenMP's tasks on the host: their dependences, and the queues from which a team's threads take them.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/thread.hpp"

namespace accsh::runtime {

/// The tasks that have been deferred in one `parallel` region. A thread defers a few more than the team could
/// be running, and runs any further one at once. A thread that is alone defers only those that cannot run
/// yet.
class TaskPool {
 public:
  /// `team` is null for a thread that is alone.
  TaskPool(Team* team, std::size_t threads) : team_(team), queues_(threads) {}

  /// As the team ends. After a fault there may be tasks left, which are dropped.
  void close();

  /// Runs one task that is ready, of any thread, unless `is_too_late`. Gives whether it did.
  bool run_any(Thread& thread, const std::function<bool()>& is_too_late);

  [[nodiscard]] bool is_idle() const { return unfinished_ == 0; }

  /// Whether some task waits for an event, which a thread outside the team may fulfil.
  [[nodiscard]] bool awaits_event() const { return events_ != 0; }

 private:
  friend class Tasks;

  /// Of one thread. Those that it made after a task began are that task's descendants.
  struct alignas(64) Queue {
    std::map<std::uint64_t, std::shared_ptr<Task>> ready;  ///< By the order of their making.
    std::atomic<std::size_t> length = 0;
    std::uint64_t made = 0;
  };

  /// These need the lock.
  void push(std::shared_ptr<Task> task);
  static std::shared_ptr<Task> pop(Queue& queue, bool is_newest);

  void run(Thread& thread, const std::shared_ptr<Task>& task);
  void execute(Thread& thread, const std::shared_ptr<Task>& task);
  void finish_part(Thread& thread, Task& task);
  /// The successors that can now run go to `due`, or with null to their queues.
  void count_part(Task& task, std::vector<std::shared_ptr<Task>>* due);

  std::mutex mutex_;  ///< Guards the queues, and what tasks know of each other.
  Team* team_;
  std::vector<Queue> queues_;
  std::atomic<std::size_t> unfinished_ = 0, events_ = 0;
};

/// What a thread can do about the children of the task that it is running.
class Tasks {
 public:
  Tasks(Thread& thread, const Site& site);

  /// These two are about the next `spawn` or `await_dependences`. A detached task ends only once `fulfil` has
  /// been called for it too, once, by any thread.
  void depend(Address address, Dependence kind);
  std::shared_ptr<Task> detach();
  static void fulfil(Thread& thread, Task& task);

  void spawn(std::uint32_t function, std::span<const Value> arguments, bool may_defer, bool is_final);

  void await_dependences();
  void await_children();
  void begin_group();
  void end_group();

  /// While the sum of `change` is positive, children and their descendants run at once.
  void include(int change);

  /// For a thread that is alone, as its region ends.
  void await_all();

  [[nodiscard]] bool is_in_final() const;
  [[nodiscard]] bool is_in_explicit() const;

 private:
  std::shared_ptr<Task> next_child();
  void link(const std::shared_ptr<Task>& child, bool may_be_awaited);
  void await(const std::function<bool()>& is_ready);

  Thread& thread_;
  const Site& site_;
  Task& current_;
  TaskPool& pool_;
};

}  // namespace accsh::runtime
