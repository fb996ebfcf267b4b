#include "runtime/tasks.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <unordered_map>
#include <utility>

#include "runtime/runtime.hpp"
#include "runtime/team.hpp"

namespace accsh::runtime {

struct TaskGroup {
  std::atomic<std::size_t> unfinished = 0;
  std::shared_ptr<TaskGroup> outer;
};

struct Task {
  /// The children that used one address last.
  struct Users {
    std::weak_ptr<Task> writer;
    std::vector<std::weak_ptr<Task>> readers;
  };

  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task() { let_go(); }

  /// A parent's local may end before the task that shares it, and compiled code checks no plain use of a
  /// local.
  void hold_locals(Memory& owner, std::span<const Scalar> types) {
    memory = &owner;
    for (std::size_t k = 0; k < types.size(); ++k) {
      Allocation* object = types[k] == Scalar::ptr ? allocation_of(arguments[k].pointer) : nullptr;
      if (object != nullptr && object->origin == Origin::local && (object->is_live || object->holds != 0))
        memory->hold(*held.emplace_back(object));
    }
  }

  void let_go() {
    for (Allocation* object : std::exchange(held, {})) memory->drop(*object);
  }

  std::shared_ptr<TaskPool> pool;
  std::uint32_t function = 0;
  std::vector<Value> arguments;
  Memory* memory = nullptr;
  std::vector<Allocation*> held;
  bool is_explicit = false, is_final = false;
  int inclusions = 0;

  // As a child that others may wait for.
  std::weak_ptr<Task> parent;
  std::shared_ptr<TaskGroup> group;
  std::size_t maker = 0;
  std::uint64_t number = 0;  ///< Among those of its maker.
  int parts = 1;             ///< Its code, and its event if it has one. It has ended when none is left.
  bool is_deferred = false;
  std::atomic<std::size_t> blockers = 0;
  std::vector<std::shared_ptr<Task>> successors;

  // As a parent.
  std::uint64_t first_descendant = 0;
  std::atomic<std::size_t> children = 0;
  std::shared_ptr<TaskGroup> open_group;
  std::unordered_map<Address, Users> users;
  std::weak_ptr<Task> user_of_all;
  std::vector<std::pair<Address, Dependence>> stated;
  std::shared_ptr<Task> detached;
};

namespace {

/// A task that has made so many waits for some of them, so that memory stays bounded.
constexpr std::size_t most_children = 1 << 14;

Task& current_task(Thread& thread) {
  Seat& seat = thread.seat;
  if (!seat.task) {
    seat.task = std::make_shared<Task>();
    seat.task->pool =
        seat.size > 1 && seat.team->tasks() ? seat.team->tasks() : std::make_shared<TaskPool>(nullptr, 1);
  }
  return *seat.task;
}

/// Runs a task's code as the thread's current task.
void run_code(Thread& thread, const std::shared_ptr<Task>& task, const Value* arguments) {
  const std::shared_ptr<Task> outer = std::exchange(thread.seat.task, task);
  const auto restore = [&](Thread* own) { own->seat.task = outer; };
  const std::unique_ptr<Thread, decltype(restore)> guard(&thread, restore);
  Value nothing{};
  thread.runtime().functions->call(thread, task->function, arguments, nothing);
}

}  // namespace

void TaskPool::close() {
  const std::scoped_lock lock(mutex_);
  team_ = nullptr;
  std::vector<std::shared_ptr<Task>> left;
  for (Queue& queue : queues_) {
    while (queue.length != 0) left.push_back(pop(queue, true));
  }
  // One by one, as a chain of successors may be too long to end by recursion.
  while (!left.empty()) {
    const std::vector<std::shared_ptr<Task>> next = std::move(left.back()->successors);
    left.pop_back();
    left.insert(left.end(), next.begin(), next.end());
  }
}

void TaskPool::push(std::shared_ptr<Task> task) {
  Queue& queue = queues_[task->maker];
  const std::uint64_t number = task->number;
  queue.ready.emplace(number, std::move(task));
  ++queue.length;
}

std::shared_ptr<Task> TaskPool::pop(Queue& queue, bool is_newest) {
  --queue.length;
  return std::move(
      queue.ready.extract(is_newest ? std::prev(queue.ready.end()) : queue.ready.begin()).mapped());
}

bool TaskPool::run_any(Thread& thread, const std::function<bool()>& is_too_late) {
  if (is_idle()) return false;
  std::unique_lock lock(mutex_);
  if (is_too_late()) return false;
  for (std::size_t k = 0; k < queues_.size(); ++k) {
    Queue& queue = queues_[(static_cast<std::size_t>(thread.seat.number) + k) % queues_.size()];
    if (queue.length == 0) continue;
    const std::shared_ptr<Task> task = pop(queue, false);
    lock.unlock();
    run(thread, task);
    return true;
  }
  return false;
}

void TaskPool::run(Thread& thread, const std::shared_ptr<Task>& task) {
  execute(thread, task);
  finish_part(thread, *task);
}

void TaskPool::execute(Thread& thread, const std::shared_ptr<Task>& task) {
  task->first_descendant = queues_[static_cast<std::size_t>(thread.seat.number) % queues_.size()].made;
  run_code(thread, task, task->arguments.data());
  thread.catch_up();
  task->let_go();
}

/// `--check` knows of no order between the threads that run tasks, so there this thread runs the successors.
void TaskPool::finish_part(Thread& thread, Task& task) {
  std::vector<std::shared_ptr<Task>> due;
  count_part(task, thread.memory().monitor != nullptr ? &due : nullptr);
  while (!due.empty()) {
    const std::shared_ptr<Task> next = std::move(due.back());
    due.pop_back();
    execute(thread, next);
    count_part(*next, &due);
  }
}

void TaskPool::count_part(Task& task, std::vector<std::shared_ptr<Task>>* due) {
  const std::scoped_lock lock(mutex_);
  if (--task.parts != 0) return;
  for (std::shared_ptr<Task>& successor : std::exchange(task.successors, {})) {
    if (--successor->blockers != 0 || !successor->is_deferred) continue;
    due != nullptr ? due->push_back(std::move(successor)) : push(std::move(successor));
  }
  if (const std::shared_ptr<Task> parent = task.parent.lock()) --parent->children;
  if (task.group) --task.group->unfinished;
  --unfinished_;
  if (team_ != nullptr) team_->announce();
}

Tasks::Tasks(Thread& thread, const Site& site)
    : thread_(thread), site_(site), current_(current_task(thread)), pool_(*current_.pool) {}

void Tasks::depend(Address address, Dependence kind) { current_.stated.emplace_back(address, kind); }

std::shared_ptr<Task> Tasks::detach() {
  current_.detached = next_child();
  ++current_.detached->parts;
  ++pool_.events_;
  return current_.detached;
}

void Tasks::fulfil(Thread& thread, Task& task) {
  task.pool->finish_part(thread, task);
  --task.pool->events_;
}

std::shared_ptr<Task> Tasks::next_child() {
  if (current_.detached) return std::exchange(current_.detached, nullptr);
  auto child = std::make_shared<Task>();
  child->pool = current_.pool;
  child->is_explicit = true;
  child->open_group = current_.open_group;
  child->inclusions = current_.inclusions;
  return child;
}

/// Makes the child a successor of the siblings that it depends on. Needs the lock.
void Tasks::link(const std::shared_ptr<Task>& child, bool may_be_awaited) {
  const auto follow = [&](const std::weak_ptr<Task>& sibling) {
    const std::shared_ptr<Task> earlier = sibling.lock();
    if (!earlier || earlier == child || earlier->parts == 0) return;
    earlier->successors.push_back(child);
    ++child->blockers;
  };
  const auto follow_users = [&](const Task::Users& users, bool writes) {
    follow(users.writer);
    if (writes) std::ranges::for_each(users.readers, follow);
  };
  for (const auto& [address, kind] : std::exchange(current_.stated, {})) {
    follow(current_.user_of_all);
    if (kind == Dependence::all) {
      for (const auto& [each, users] : current_.users) follow_users(users, true);
      if (may_be_awaited) current_.users.clear(), current_.user_of_all = child;
      continue;
    }
    Task::Users& users = current_.users[address];
    follow_users(users, kind == Dependence::out);
    if (!may_be_awaited) continue;
    if (kind == Dependence::out) {
      users = {child, {}};
    } else {
      if (std::has_single_bit(users.readers.size()))
        std::erase_if(users.readers, [](const auto& reader) { return reader.expired(); });
      users.readers.push_back(child);
    }
  }
}

void Tasks::spawn(std::uint32_t function, std::span<const Value> arguments, bool may_defer, bool is_final) {
  const std::shared_ptr<Task> child = next_child();
  child->function = function;
  child->is_final = is_final || current_.is_final;
  child->maker = static_cast<std::size_t>(thread_.seat.number) % pool_.queues_.size();
  TaskPool::Queue& queue = pool_.queues_[child->maker];
  may_defer = may_defer && !current_.is_final && current_.inclusions <= 0;
  const bool is_wanted = may_defer && pool_.queues_.size() > 1 && queue.length < 4 * pool_.queues_.size();
  if (!is_wanted && child->parts == 1 && (current_.stated.empty() || current_.children == 0)) {
    current_.stated.clear();
    child->first_descendant = queue.made;
    return run_code(thread_, child, arguments.data());
  }

  if (current_.children >= most_children && !pool_.awaits_event())
    await([&] { return current_.children < most_children / 2; });
  if (current_.children == 0) current_.users.clear();
  child->arguments.assign(arguments.begin(), arguments.end());
  child->hold_locals(thread_.memory(), thread_.runtime().functions->signature(function)->parameters);
  child->parent = thread_.seat.task;
  child->group = current_.open_group;
  child->number = queue.made++;
  ++current_.children;
  ++pool_.unfinished_;
  if (child->group) ++child->group->unfinished;
  thread_.catch_up();  // Another thread could not.
  {
    const std::scoped_lock lock(pool_.mutex_);
    link(child, true);
    child->is_deferred = is_wanted || (may_defer && child->blockers != 0);
    if (child->is_deferred && child->blockers == 0) pool_.push(child);
    if (child->is_deferred && pool_.team_ != nullptr) pool_.team_->announce();
    if (child->is_deferred) return;
  }
  await([&] { return child->blockers == 0; });
  pool_.run(thread_, child);
}

/// Meanwhile the thread runs only descendants, as one of the others might need a lock that it holds.
void Tasks::await(const std::function<bool()>& is_ready) {
  TaskPool::Queue& queue =
      pool_.queues_[static_cast<std::size_t>(thread_.seat.number) % pool_.queues_.size()];
  const auto work = [&] {
    while (!is_ready()) {
      std::unique_lock lock(pool_.mutex_);
      if (queue.length == 0 || queue.ready.rbegin()->first < current_.first_descendant) return false;
      const std::shared_ptr<Task> task = TaskPool::pop(queue, true);
      lock.unlock();
      pool_.run(thread_, task);
    }
    return true;
  };
  if (work()) return;
  if (pool_.queues_.size() > 1) return thread_.seat.team->await(site_, work);
  while (!work()) thread_.runtime().alarm().sleep(std::chrono::microseconds(100), site_.where);
}

void Tasks::await_dependences() {
  if (current_.children == 0) return current_.stated.clear();
  const auto waiter = std::make_shared<Task>();
  {
    const std::scoped_lock lock(pool_.mutex_);
    link(waiter, false);
  }
  await([&] { return waiter->blockers == 0; });
}

void Tasks::await_children() {
  if (current_.children != 0) await([&] { return current_.children == 0; });
}

void Tasks::begin_group() {
  auto group = std::make_shared<TaskGroup>();
  group->outer = std::move(current_.open_group);
  current_.open_group = std::move(group);
}

void Tasks::end_group() {
  const std::shared_ptr<TaskGroup> group = current_.open_group;
  if (!group) return;
  await([&] { return group->unfinished == 0; });
  current_.open_group = group->outer;
}

void Tasks::include(int change) { current_.inclusions += change; }

void Tasks::await_all() {
  if (pool_.queues_.size() == 1) await([&] { return pool_.is_idle(); });
}

bool Tasks::is_in_final() const { return current_.is_final; }
bool Tasks::is_in_explicit() const { return current_.is_explicit; }

}  // namespace accsh::runtime
