// <omp.h>, but for its calls about devices, and the builtins that the constructs of a host team become.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <vector>

#include "runtime/team.hpp"
#include "runtime/waiting.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

namespace team_call = ir::team_call;
using runtime::Seat;
using runtime::SharedLoop;
using runtime::TeamPool;
using std::int64_t;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// What `--check` finds should not depend on the machine.
constexpr int checked_team_size = 4;

Seat& seat_of(const Call& call) { return call.thread->seat; }

/// What a team has where neither the program nor its environment says.
long usual_team_size(const Call& call) {
  State& state = state_of(call);
  const long asked = state.runtime.options().threads;
  return asked > 0 ? asked : monitor_of(call) != nullptr ? checked_team_size : state.teams.cores();
}

int default_team_size(const Call& call) {
  State& state = state_of(call);
  const char* variable = state.options.allow_environment ? std::getenv("OMP_NUM_THREADS") : nullptr;
  long size = seat_of(call).wanted_threads;
  if (size <= 0) size = state.runtime.options().threads;
  if (size <= 0 && variable != nullptr) size = std::strtol(variable, nullptr, 10);
  if (size <= 0) size = usual_team_size(call);
  return static_cast<int>(std::min<long>(size, TeamPool::most_threads));
}

void fork_team(Call& call, int64_t function, int64_t threads) {
  const std::vector<runtime::Value> arguments(call.arguments + 2, call.arguments + call.count);
  const auto share = [&](runtime::Thread& thread) {
    runtime::Value nothing{};
    thread.runtime().functions->call(thread, static_cast<std::uint32_t>(function), arguments.data(), nothing);
  };
  const auto body = [&](runtime::Thread& thread) {
    runtime::Monitor* monitor = monitor_of(call);
    monitor != nullptr ? monitor->run_member(thread, [&] { share(thread); }) : share(thread);
  };
  const runtime::Watches::Pause pause(call.thread->memory().watches);
  call.thread->catch_up();  // The other threads could not.
  state_of(call).teams.run(*call.thread, threads > 0 ? threads : default_team_size(call), call.site->where,
                           body);
}

void add_constructs(Table& table) {
  table.hidden(team_call::fills_cores, [](Call& call) {
    const int size = default_team_size(call);
    return seat_of(call).team == nullptr && size > 1 && size == usual_team_size(call) ? 1 : 0;
  });
  table.hidden(team_call::fork,
               [](Call& call, int64_t function, int64_t threads) { fork_team(call, function, threads); });
  table.hidden(
      team_call::next_chunk, [](Call& call, int64_t chunking, int64_t count, int64_t chunk, int64_t round) {
        return SharedLoop{static_cast<Chunking>(chunking), count, chunk}.next_chunk(seat_of(call), round);
      });
  table.hidden(
      team_call::chunk_end, [](Call& call, int64_t chunking, int64_t count, int64_t chunk, int64_t first) {
        return SharedLoop{static_cast<Chunking>(chunking), count, chunk}.chunk_end(seat_of(call), first);
      });
  table.hidden(team_call::single, [](Call& call) { return runtime::claim_single(seat_of(call)) ? 1 : 0; });
  table.hidden(team_call::offer, [](Call& call, Pointer data) {
    if (const Seat& seat = seat_of(call); seat.size > 1) seat.team->offered() = data;
  });
  table.hidden(team_call::offered, [](Call& call) { return seat_of(call).team->offered(); });
  table.hidden(team_call::barrier, [](Call& call) {
    if (const Seat& seat = seat_of(call); seat.size > 1) seat.team->barrier(*call.site);
  });
  table.hidden(team_call::await_turn, [](Call& call) {
    if (Seat& seat = seat_of(call); seat.size > 1) seat.team->await_turn(seat, *call.site);
  });
  table.hidden(team_call::pass_turn, [](Call& call) {
    if (const Seat& seat = seat_of(call); seat.size > 1) seat.team->pass_turn();
  });

  // A thread that is alone in an inner region still excludes those of the team around it.
  table.hidden(team_call::enter_critical, [](Call& call, int64_t name) {
    if (runtime::Team* team = seat_of(call).team) team->enter_critical(*call.thread, name, *call.site);
  });
  table.hidden(team_call::leave_critical, [](Call& call, int64_t name) {
    if (runtime::Team* team = seat_of(call).team) team->leave_critical(name);
  });
}

void add_threads(Table& table) {
  constexpr auto query = ir::Builtin::Kind::team_query;
  table.builtin(query, "int omp_get_thread_num(void);", [](Call& call) { return seat_of(call).number; });
  table.builtin(query, "int omp_get_num_threads(void);", [](Call& call) { return seat_of(call).size; });
  table.builtin(query, "int omp_get_max_threads(void);", [](Call& call) { return default_team_size(call); });
  table.builtin(query, "int omp_get_team_num(void);", [](Call& /*call*/) { return 0; });
  table.builtin(query, "int omp_get_num_teams(void);", [](Call& /*call*/) { return 1; });
  table.builtin(query, "int omp_in_parallel(void);",
                [](Call& call) { return seat_of(call).team != nullptr ? 1 : 0; });
  table.host("int omp_get_level(void);", [](Call& call) { return seat_of(call).level; });
  table.host("void omp_set_num_threads(int);",
             [](Call& call, int count) { seat_of(call).wanted_threads = std::max(count, 1); });
  table.host("int omp_get_num_procs(void);", [](Call& call) { return state_of(call).teams.cores(); });
  static_assert(TeamPool::most_threads == 1024);
  table.define("int omp_get_thread_limit(void) { return 1024; }");

  // OpenMP lets an implementation keep its teams fixed in size and its inner regions on one thread.
  table.define("void omp_set_dynamic(int is_on) {}");
  table.define("int omp_get_dynamic(void) { return 0; }");
  table.define("void omp_set_nested(int is_on) {}");
  table.define("int omp_get_nested(void) { return 0; }");
  table.define("void omp_set_max_active_levels(int levels) {}");
  table.define("int omp_get_max_active_levels(void) { return 1; }");
  table.define("int omp_get_active_level(void) { return omp_in_parallel(); }");
}

std::atomic_ref<int> flag_of(const Call& call, Pointer lock) {
  if (lock.address % alignof(int) != 0) runtime::fail_misaligned(*call.site, lock.address, alignof(int));
  // Not through `writable`, as `--check` would take that for a race.
  if (!lock.allows(sizeof(int), true)) fail_argument(call, lock, sizeof(int), true);
  return std::atomic_ref(*reinterpret_cast<int*>(lock.address));
}

void set_lock(const Call& call, Pointer lock) {
  const auto try_lock = [&] { return flag_of(call, lock).exchange(1) == 0; };
  if (try_lock()) return;
  runtime::Team* team = seat_of(call).team;
  if (team == nullptr) {
    throw Fault(Kind::nesting, call.site->where,
                "this lock is set already, and no other thread could unset it; call omp_init_lock or "
                "omp_unset_lock first");
  }
  if (team->size() > 1) return team->await_lock(*call.site, std::cref(try_lock));
  // A native library's thread is a team of its own, and knows nothing of the others.
  for (unsigned spins = 0; !try_lock(); ++spins) {
    call.thread->runtime().alarm().check(call.site->where);
    runtime::relax(spins);
  }
}

void unset_lock(const Call& call, Pointer lock) {
  flag_of(call, lock).store(0);
  if (runtime::Team* team = seat_of(call).team) team->note_unlocked();
}

void add_locks(Table& table) {
  table.define("typedef struct { int __is_held; } omp_lock_t;");
  table.define("void omp_init_lock(omp_lock_t* lock) { lock->__is_held = 0; }");
  table.define("void omp_destroy_lock(omp_lock_t* lock) { lock->__is_held = 0; }");
  table.host("int omp_test_lock(omp_lock_t*);", [](Call& call, Pointer lock) {
    if (const runtime::Team* team = seat_of(call).team) team->check();
    return flag_of(call, lock).exchange(1) == 0 ? 1 : 0;
  });
  table.host("void omp_set_lock(omp_lock_t*);", [](Call& call, Pointer lock) { set_lock(call, lock); });
  table.host("void omp_unset_lock(omp_lock_t*);", [](Call& call, Pointer lock) { unset_lock(call, lock); });
}

}  // namespace

void add_openmp(Table& table) {
  table.header("omp.h", "#include <stddef.h>\n");
  table.host("double omp_get_wtime(void);",
             [](Call& /*call*/) { return Seconds(Clock::now().time_since_epoch()).count(); });
  table.host("double omp_get_wtick(void);",
             [](Call& /*call*/) { return Seconds(Clock::duration(1)).count(); });
  add_constructs(table);
  add_threads(table);
  add_locks(table);
}

}  // namespace accsh::stdlib
