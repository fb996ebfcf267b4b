// The calls of <omp.h> about tasks, and the builtins that their directives become.
#include "runtime/tasks.hpp"
#include "stdlib/openmp/parts.hpp"

namespace accsh::stdlib::openmp {
namespace {

namespace task_call = ir::task_call;

runtime::Tasks tasks_of(const Call& call) { return {*call.thread, *call.site}; }

void state_dependence(const Call& call, std::uint64_t address, std::int64_t kind) {
  if (kind < 0 || kind > static_cast<int>(Dependence::all))
    throw Fault(Kind::directive, call.site->where,
                "this 'omp_depend_t' holds no dependence; set it with 'depobj' first");
  tasks_of(call).depend(address, static_cast<Dependence>(kind));
}

std::uint64_t make_event(const Call& call) {
  Settings& settings = settings_of(call);
  const std::scoped_lock lock(settings.mutex);
  settings.events[++settings.last_event] = tasks_of(call).detach();
  return settings.last_event;
}

void fulfil_event(const Call& call, std::uint64_t handle) {
  Settings& settings = settings_of(call);
  std::unique_lock lock(settings.mutex);
  const auto event = settings.events.extract(handle);
  lock.unlock();
  if (!event)
    throw Fault(Kind::directive, call.site->where,
                "this event is not of a detached task, or has been fulfilled already");
  runtime::Tasks::fulfil(*call.thread, *event.mapped());
}

}  // namespace

void add_tasks(Table& table) {
  constexpr auto tasking = ir::Builtin::Kind::tasking;
  table.hidden(
      task_call::spawn,
      [](Call& call, std::int64_t function, int may_defer, int is_final) {
        tasks_of(call).spawn(static_cast<std::uint32_t>(function),
                             std::span(call.arguments, call.count).subspan(3), may_defer != 0, is_final != 0);
      },
      tasking);
  table.hidden(
      task_call::depend,
      [](Call& call, std::uint64_t address, std::int64_t kind) { state_dependence(call, address, kind); },
      tasking);
  table.hidden(task_call::detach, [](Call& call) { return make_event(call); });
  table.hidden(task_call::await_dependences, [](Call& call) { tasks_of(call).await_dependences(); }, tasking);
  table.hidden(task_call::await_children, [](Call& call) { tasks_of(call).await_children(); }, tasking);
  table.hidden(task_call::begin_group, [](Call& call) { tasks_of(call).begin_group(); }, tasking);
  table.hidden(task_call::end_group, [](Call& call) { tasks_of(call).end_group(); }, tasking);
  table.hidden(
      task_call::include,
      [](Call& call, std::int64_t change) { tasks_of(call).include(static_cast<int>(change)); }, tasking);

  table.hidden(task_call::defer, [](Call& /*call*/, std::int64_t /*event*/) {});

  table.define("typedef struct { unsigned long __address; long __kind; } omp_depend_t;");
  table.define("typedef unsigned long omp_event_handle_t;");
  table.host("void omp_fulfill_event(omp_event_handle_t);",
             [](Call& call, std::uint64_t handle) { fulfil_event(call, handle); });
  table.host("void __accsh_await_objects(int, omp_depend_t*);", [](Call& call, int count, Pointer objects) {
    for (; count > 0; --count, objects = objects + 16)
      state_dependence(call, load<std::uint64_t>(call, objects), load<std::int64_t>(call, objects + 8));
    tasks_of(call).await_dependences();
  });
  table.builtin(tasking, "int omp_in_final(void);",
                [](Call& call) { return tasks_of(call).is_in_final() ? 1 : 0; });
  table.builtin(tasking, "int omp_in_explicit_task(void);",
                [](Call& call) { return tasks_of(call).is_in_explicit() ? 1 : 0; });
  table.define("int omp_get_max_task_priority(void) { return 0; }");
}

}  // namespace accsh::stdlib::openmp
