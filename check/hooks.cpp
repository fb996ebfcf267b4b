#include "check/hooks.hpp"

#include "check/state.hpp"

namespace accsh::check::hook {
namespace {

using runtime::Call;

template <typename T>
T& handled(const Call& call, std::size_t index) {
  return *reinterpret_cast<T*>(call.arguments[index].integer);
}

Probe& probe_of(const Call& call) { return handled<Probe>(call, 0); }
State& state_of(const Call& call) { return handled<State>(call, 0); }
Pointer pointer_at(const Call& call, std::size_t index) { return call.arguments[index].pointer; }
std::uint64_t bytes_at(const Call& call, std::size_t index) {
  return static_cast<std::uint64_t>(call.arguments[index].integer);
}
Mark mark_at(const Call& call, std::size_t index) {
  return index < call.count ? static_cast<Mark>(call.arguments[index].integer) : clean;
}
const void* memory_at(Pointer pointer) { return reinterpret_cast<const void*>(pointer.address); }

void on_load(Call& call) {
  State& state = *probe_of(call).state;
  state.teams.tick();
  call.result.integer = state.inspector.load(probe_of(call), pointer_at(call, 1));
}

void on_store(Call& call) {
  const Pointer to = pointer_at(call, 1);
  probe_of(call).state->inspector.store(probe_of(call), to, memory_at(to), &call.arguments[2],
                                        mark_at(call, 3));
}

void on_atomic(Call& call) {
  Probe& probe = probe_of(call);
  State& state = *probe.state;
  const Pointer place = pointer_at(call, 1);
  state.teams.synchronize_atomic();
  if (probe.is_write) {
    state.inspector.store(probe, place, &call.arguments[2], memory_at(place), clean);
  } else {
    state.inspector.load(probe, place);
  }
  if (probe.is_write) state.inspector.handoffs.release(place.address);
  if (probe.is_awaited) state.inspector.handoffs.acquire(place.address);
  state.teams.tick();
}

void on_copy(Call& call) {
  probe_of(call).state->inspector.copy(probe_of(call), handled<Probe>(call, 1), pointer_at(call, 2),
                                       pointer_at(call, 3), bytes_at(call, 4));
}

void on_fill(Call& call) {
  const auto byte = static_cast<std::byte>(call.arguments[2].integer);
  probe_of(call).state->inspector.write_block(probe_of(call), pointer_at(call, 1), bytes_at(call, 3), &byte,
                                              0);
}

void on_use(Call& call) { probe_of(call).state->inspector.use(probe_of(call), mark_at(call, 1)); }

void on_declare(Call& call) {
  if (runtime::allocation_of(pointer_at(call, 1)) == nullptr) return;
  Inspector& inspector = probe_of(call).state->inspector;
  const auto declared = static_cast<Declared>(call.arguments[3].integer);
  Shadow& shadow = inspector.shadow_of(probe_of(call), pointer_at(call, 1));
  shadow.reset(mark_at(call, 2),
               declared == Declared::accumulator ? Shadow::never_shared : inspector.timeline.now());
  shadow.is_carried = declared == Declared::carried;
}

void on_end_scope(Call& call) {
  Probe& probe = probe_of(call);
  Inspector& inspector = probe.state->inspector;
  const runtime::Allocation* local = runtime::allocation_of(pointer_at(call, 1));
  if (local != nullptr && local->is_live && !inspector.timeline.in_work())
    inspector.end_use(inspector.shadow_of(probe, pointer_at(call, 1)), probe.site, Ending::out_of_scope);
}

void on_past_row(Call& call) {
  Probe& probe = probe_of(call);
  if (pointer_at(call, 1).allows(probe.bytes, false))
    probe.state->inspector.findings.past_row(probe.site, call.arguments[2].integer,
                                             call.arguments[3].integer);
}

void on_tick(Call& call) { state_of(call).teams.tick(); }

void on_begin_kernel(Call& call) {
  state_of(call).inspector.findings.is_openmp = call.arguments[1].integer != 0;
}

void on_begin_loop(Call& call) {
  state_of(call).inspector.timeline.begin_loop(handled<LoopSite>(call, 1), call.thread->seat.size > 1);
}
void on_next_iteration(Call& call) {
  state_of(call).inspector.timeline.next_iteration(call.arguments[1].integer);
}
void on_end_loop(Call& call) { state_of(call).inspector.timeline.end_loop(); }

// Stand-ins.

void call_original(Call& call) {
  Call original{call.thread, call.site, call.arguments + 2, call.types + 2, call.count - 2, {}};
  handled<const ir::Builtin>(call, 1).invoke(original);
  call.result = original.result;
}

std::int64_t lock_of(const Call& call) { return call.arguments[2].integer; }

/// The turns of a reduction order nothing but its parts, whose probes know of that.
void on_await_turn(Call& call) {
  state_of(call).teams.without_turn([&] { call_original(call); });
}

void on_defer(Call& call) {
  Deferrals& deferrals = state_of(call).deferrals;
  switch (static_cast<ir::task_call::Deferral>(call.arguments[2].integer)) {
    case ir::task_call::Deferral::ends: return deferrals.end();
    case ir::task_call::Deferral::begins: return deferrals.begin();
    case ir::task_call::Deferral::states_dependences: return deferrals.begin_stating();
  }
}

/// A task's dependences are taken for its maker's.
void on_depend(Call& call) {
  call_original(call);
  state_of(call).deferrals.depend(bytes_at(call, 2), static_cast<Dependence>(call.arguments[3].integer));
}

/// The thread may run other tasks meanwhile.
void on_await_dependences(Call& call) {
  Deferrals::Dependences stated = state_of(call).deferrals.take_stated();
  call_original(call);
  state_of(call).deferrals.hold(std::move(stated));
}

void on_await_tasks(Call& call) {
  state_of(call).deferrals.await_all();
  call_original(call);
}

void on_barrier(Call& call) {
  state_of(call).deferrals.await_all();
  if (call.thread->seat.size > 1) state_of(call).teams.barrier([&] { call_original(call); });
}

void on_lock(Call& call) {
  state_of(call).teams.without_turn([&] { call_original(call); });
  state_of(call).teams.acquire(lock_of(call));
}

/// The library's semaphores and reader-writer locks hold their mutex only for a moment.
void on_inner_lock(Call& call) {
  state_of(call).inspector.timeline.current().knows_its_number = true;
  on_lock(call);
}

void on_await_signal(Call& call) {
  Teams& teams = state_of(call).teams;
  teams.release(call.arguments[3].integer);
  call_original(call);
  teams.acquire(call.arguments[3].integer);
}

void on_timed_lock(Call& call) {
  call_original(call);
  if (call.result.integer == 0) state_of(call).teams.acquire(lock_of(call));
}

void on_yield(Call& call) {
  state_of(call).teams.yield();
  call_original(call);
}

void on_test_lock(Call& call) {
  state_of(call).teams.without_turn([&] { call_original(call); });
  if (call.result.integer != 0) state_of(call).teams.acquire(lock_of(call));
}

void on_unlock(Call& call) {
  state_of(call).teams.release(lock_of(call));
  call_original(call);
}

/// The chunks of an `ordered` loop follow each other as if they passed a lock on.
constexpr std::int64_t order_lock = 0;

void on_await_order(Call& call) {
  state_of(call).teams.without_turn([&] { call_original(call); });
  state_of(call).teams.acquire(order_lock);
  state_of(call).teams.release(order_lock);
}

void on_pass_order(Call& call) {
  state_of(call).teams.acquire(order_lock);
  state_of(call).teams.release(order_lock);
  call_original(call);
}

/// Otherwise the first thread would take every chunk of a dynamic loop.
void on_next_chunk(Call& call) {
  constexpr std::int64_t rounds_that_yield = 64;
  if (call.arguments[5].integer < rounds_that_yield) state_of(call).teams.yield();
  call_original(call);
}

void exempt_from_races(const Call& call, Pointer object) {
  if (const runtime::Allocation* allocation = runtime::allocation_of(object))
    state_of(call).inspector.shadow_of(*allocation).birth = Shadow::never_shared;
}

void on_own_copy(Call& call) {
  call_original(call);
  exempt_from_races(call, call.result.pointer);
}

/// What a `flush` lists is a flag that threads watch on purpose.
void on_flush(Call& call) {
  for (std::size_t index = 2; index < call.count; ++index) exempt_from_races(call, pointer_at(call, index));
  state_of(call).teams.synchronize_atomic();
}

void on_thread_number(Call& call) {
  state_of(call).inspector.timeline.current().knows_its_number = true;
  call_original(call);
}

constexpr ir::Builtin defer{.name = "check_defer", .invoke = on_defer};
constexpr ir::Builtin depend{.name = "check_depend", .invoke = on_depend};
constexpr ir::Builtin await_dependences{.name = "check_await_dependences", .invoke = on_await_dependences};
constexpr ir::Builtin await_tasks{.name = "check_await_tasks", .invoke = on_await_tasks};
constexpr ir::Builtin inner_lock{.name = "check_inner_lock", .invoke = on_inner_lock};
constexpr ir::Builtin await_signal{.name = "check_await_signal", .invoke = on_await_signal};
constexpr ir::Builtin timed_lock{.name = "check_timed_lock", .invoke = on_timed_lock};
constexpr ir::Builtin yield{.name = "check_yield", .invoke = on_yield};
constexpr ir::Builtin barrier{.name = "check_barrier", .invoke = on_barrier};
constexpr ir::Builtin await_turn{.name = "check_await_turn", .invoke = on_await_turn};
constexpr ir::Builtin lock{.name = "check_lock", .invoke = on_lock};
constexpr ir::Builtin test_lock{.name = "check_test_lock", .invoke = on_test_lock};
constexpr ir::Builtin unlock{.name = "check_unlock", .invoke = on_unlock};
constexpr ir::Builtin await_order{.name = "check_await_order", .invoke = on_await_order};
constexpr ir::Builtin pass_order{.name = "check_pass_order", .invoke = on_pass_order};
constexpr ir::Builtin own_copy{.name = "check_own_copy", .invoke = on_own_copy};
constexpr ir::Builtin flush{.name = "check_flush", .invoke = on_flush};
constexpr ir::Builtin next_chunk{.name = "check_next_chunk", .invoke = on_next_chunk};
constexpr ir::Builtin thread_number{.name = "check_thread_number", .invoke = on_thread_number};

}  // namespace

constexpr ir::Builtin load{.name = "check_load", .invoke = on_load};
constexpr ir::Builtin store{.name = "check_store", .invoke = on_store};
constexpr ir::Builtin atomic{.name = "check_atomic", .invoke = on_atomic};
constexpr ir::Builtin copy{.name = "check_copy", .invoke = on_copy};
constexpr ir::Builtin fill{.name = "check_fill", .invoke = on_fill};
constexpr ir::Builtin use{.name = "check_use", .invoke = on_use};
constexpr ir::Builtin declare{.name = "check_declare", .invoke = on_declare};
constexpr ir::Builtin end_scope{.name = "check_end_scope", .invoke = on_end_scope};
constexpr ir::Builtin past_row{.name = "check_past_row", .invoke = on_past_row};
constexpr ir::Builtin tick{.name = "check_tick", .invoke = on_tick};
constexpr ir::Builtin begin_kernel{.name = "check_begin_kernel", .invoke = on_begin_kernel};
constexpr ir::Builtin begin_loop{.name = "check_begin_loop", .invoke = on_begin_loop};
constexpr ir::Builtin next_iteration{.name = "check_next_iteration", .invoke = on_next_iteration};
constexpr ir::Builtin end_loop{.name = "check_end_loop", .invoke = on_end_loop};

const ir::Builtin* stand_in_for(const ir::Builtin& builtin, bool in_library) {
  namespace team = ir::team_call;
  namespace task = ir::task_call;
  const std::string_view name = builtin.name;
  if (name == task::defer) return &defer;
  if (name == task::depend) return &depend;
  if (name == task::await_dependences) return &await_dependences;
  if (name == task::await_children || name == task::end_group || name == "__accsh_await_objects")
    return &await_tasks;
  if (name == "pthread_mutex_lock" && in_library) return &inner_lock;
  if (name == "pthread_cond_wait" || name == "pthread_cond_timedwait") return &await_signal;
  if (name == "pthread_mutex_timedlock") return &timed_lock;
  if (name == "sched_yield") return &yield;
  if (name == team::barrier) return &barrier;
  if (name == team::await_turn) return &await_turn;
  if (name == team::enter_critical || name == "omp_set_lock" || name == "pthread_mutex_lock") return &lock;
  if (name == "omp_test_lock" || name == "__mutex_try") return &test_lock;
  if (name == team::leave_critical || name == "omp_unset_lock" || name == "pthread_mutex_unlock")
    return &unlock;
  if (name == team::await_order) return &await_order;
  if (name == team::end_ordered_chunk) return &pass_order;
  if (name == team::own_copy) return &own_copy;
  if (name == team::flush) return &flush;
  if (name == team::next_chunk) return &next_chunk;
  return name == "omp_get_thread_num" ? &thread_number : nullptr;
}

}  // namespace accsh::check::hook
