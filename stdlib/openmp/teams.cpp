// <omp.h> itself, its calls about threads and teams, and the builtins that the constructs of a host team
// become.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <cstring>
#include <vector>

#include "runtime/team.hpp"

#include "stdlib/openmp/parts.hpp"

namespace accsh::stdlib::openmp {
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

/// What a team has where neither the program nor its environment says.
long usual_team_size(const Call& call) {
  State& state = state_of(call);
  const long asked = state.runtime.options().threads;
  return asked > 0 ? asked : monitor_of(call) != nullptr ? checked_team_size : state.teams.cores();
}

/// 0 if it is not set.
int number_in(const Call& call, const std::string& variable) {
  const std::string text = state_of(call).environment_value(variable).value_or("");
  return static_cast<int>(std::clamp<long>(std::strtol(text.c_str(), nullptr, 10), 0, INT_MAX));
}

int thread_limit(const Call& call) {
  return seat_of(call).thread_limit > 0 ? std::min(seat_of(call).thread_limit, TeamPool::most_threads)
                                        : TeamPool::most_threads;
}

int teams_thread_limit(const Call& call) {
  const int set = settings_of(call).teams_thread_limit;
  return set > 0 ? set : number_in(call, "OMP_TEAMS_THREAD_LIMIT");
}

/// What `schedule(runtime)` stands for.
SharedLoop runtime_schedule(const Call& call) {
  Seat& seat = seat_of(call);
  if (!seat.chunking) {
    std::string text = state_of(call).environment_value("OMP_SCHEDULE").value_or("");
    std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
    const auto says = [&](std::string_view word) { return text.find(word) != std::string::npos; };
    seat.chunking = says("dynamic") ? Chunking::dynamic : says("guided") ? Chunking::guided : Chunking::fixed;
    seat.chunk = says(",") ? std::strtol(&text[text.find(',') + 1], nullptr, 10) : 0;
  }
  return {*seat.chunking, 0, seat.chunk};
}

SharedLoop loop_of(const Call& call, int64_t chunking, int64_t count, int64_t chunk) {
  SharedLoop loop = static_cast<Chunking>(chunking) == Chunking::runtime
                        ? runtime_schedule(call)
                        : SharedLoop{static_cast<Chunking>(chunking), 0, chunk};
  loop.iterations = count;
  return loop;
}

void await_team(runtime::Thread& thread, const Site& site) {
  if (thread.seat.task) runtime::Tasks(thread, site).await_all();
  if (thread.seat.size > 1) thread.seat.team->barrier(thread, site);
}

void fork_team(Call& call, int64_t function, int64_t threads, bool may_have_tasks) {
  const std::vector<runtime::Value> arguments(call.arguments + 3, call.arguments + call.count);
  runtime::Monitor* monitor = monitor_of(call);
  const bool shares_tasks = may_have_tasks && monitor == nullptr;
  const auto share = [&](runtime::Thread& thread) {
    runtime::Value nothing{};
    thread.runtime().functions->call(thread, static_cast<std::uint32_t>(function), arguments.data(), nothing);
    if (shares_tasks) return await_team(thread, *call.site);
    if (thread.seat.task) runtime::Tasks(thread, *call.site).await_all();
  };
  const auto body = [&](runtime::Thread& thread) {
    monitor != nullptr ? monitor->run_member(thread, [&] { share(thread); }) : share(thread);
  };
  const runtime::Watches::Pause pause(call.thread->memory().watches);
  call.thread->catch_up();  // The other threads could not.
  state_of(call).teams.run(*call.thread, threads > 0 ? threads : default_team_size(call), shares_tasks,
                           call.site->where, body);
}

void add_ordering(Table& table) {
  table.hidden(team_call::begin_ordered_chunk, [](Call& call, int64_t first) {
    seat_of(call).ordered_chunk = seat_of(call).ordered_passed + first;
  });
  table.hidden(team_call::await_order, [](Call& call) {
    if (const Seat& seat = seat_of(call); seat.size > 1) seat.team->await_order(seat, *call.site);
  });
  table.hidden(team_call::end_ordered_chunk, [](Call& call, int64_t iterations) {
    if (const Seat& seat = seat_of(call); seat.size > 1) seat.team->pass_order(iterations);
  });
  table.hidden(team_call::end_ordered_loop,
               [](Call& call, int64_t iterations) { seat_of(call).ordered_passed += iterations; });
}

void add_other_directives(Table& table) {
  using enum ir::Builtin::Kind;
  table.hidden(team_call::become_team, [](Call& call, int64_t number, int64_t teams, int64_t limit) {
    Seat& seat = seat_of(call);
    seat.team_number = static_cast<int>(number);
    seat.teams = static_cast<int>(std::max<int64_t>(teams, 1));
    seat.thread_limit = teams == 0  ? 0
                        : limit > 0 ? static_cast<int>(std::min<int64_t>(limit, INT_MAX))
                                    : teams_thread_limit(call);
  });
  table.hidden(team_call::flush, [](Call& /*call*/) {}, tasking);
  table.define("int omp_get_cancellation(void) { return 0; }");
  table.hidden(
      team_call::cancel,
      [](Call& call) {
        if (strcasecmp(state_of(call).environment_value("OMP_CANCELLATION").value_or("").c_str(), "true") ==
            0)
          throw Fault(Kind::unsupported, call.site->where,
                      "accsh cannot cancel a construct; unset OMP_CANCELLATION");
      },
      tasking);
  table.hidden(
      team_call::error,
      [](Call& call, Pointer message) {
        throw Fault(Kind::assertion, call.site->where, "{}", string_at(call, message));
      },
      fatal);
  table.hidden(
      team_call::warning,
      [](Call& call, Pointer message) {
        if (const auto& warn = call.thread->runtime().options().warn)
          warn({Severity::warning, Kind::directive, call.site->where, copy_of_string(call, message)});
      },
      output);
}

void add_schedules(Table& table) {
  table.text(
      "omp_sched_t omp_sched_static omp_sched_dynamic omp_sched_guided omp_sched_auto omp_sched_monotonic",
      "typedef enum { omp_sched_static = 1, omp_sched_dynamic, omp_sched_guided, omp_sched_auto, "
      "omp_sched_monotonic = 0x80000000u } omp_sched_t;");
  table.host("void omp_set_schedule(omp_sched_t, int);", [](Call& call, unsigned kind, int chunk) {
    kind &= INT_MAX;
    seat_of(call).chunking = kind == 2 ? Chunking::dynamic : kind == 3 ? Chunking::guided : Chunking::fixed;
    seat_of(call).chunk = kind == 4 ? 0 : std::max(chunk, 0);
  });
  table.host("void omp_get_schedule(omp_sched_t*, int*);", [](Call& call, Pointer kind, Pointer chunk) {
    const SharedLoop loop = runtime_schedule(call);
    store(call, kind, static_cast<int>(loop.chunking) + 1);
    store(call, chunk,
          static_cast<int>(std::max<int64_t>(loop.chunk, loop.chunking == Chunking::fixed ? 0 : 1)));
  });
}

void add_constructs(Table& table) {
  table.hidden(team_call::fills_cores, [](Call& call) {
    const int size = default_team_size(call);
    return seat_of(call).team == nullptr && seat_of(call).thread_limit == 0 && size > 1 &&
                   size == usual_team_size(call)
               ? 1
               : 0;
  });
  table.hidden(team_call::fork, [](Call& call, int64_t function, int64_t threads, int has_tasks) {
    fork_team(call, function, threads, has_tasks != 0);
  });
  table.hidden(team_call::next_chunk,
               [](Call& call, int64_t chunking, int64_t count, int64_t chunk, int64_t round) {
                 return loop_of(call, chunking, count, chunk).next_chunk(seat_of(call), round);
               });
  table.hidden(team_call::chunk_end,
               [](Call& call, int64_t chunking, int64_t count, int64_t chunk, int64_t first) {
                 return loop_of(call, chunking, count, chunk).chunk_end(seat_of(call), first);
               });
  table.hidden(team_call::single, [](Call& call) { return runtime::claim_single(seat_of(call)) ? 1 : 0; });
  table.hidden(team_call::offer, [](Call& call, Pointer data) {
    if (const Seat& seat = seat_of(call); seat.size > 1) seat.team->offered() = data;
  });
  table.hidden(team_call::offered, [](Call& call) { return seat_of(call).team->offered(); });
  table.hidden(team_call::barrier, [](Call& call) { await_team(*call.thread, *call.site); });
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
  table.builtin(query, "int omp_get_team_num(void);", [](Call& call) { return seat_of(call).team_number; });
  table.builtin(query, "int omp_get_num_teams(void);", [](Call& call) { return seat_of(call).teams; });
  table.builtin(query, "int omp_in_parallel(void);",
                [](Call& call) { return seat_of(call).team != nullptr ? 1 : 0; });
  table.builtin(query, "int omp_get_level(void);", [](Call& call) { return seat_of(call).level; });
  table.host("void omp_set_num_threads(int);",
             [](Call& call, int count) { seat_of(call).wanted_threads = std::max(count, 1); });
  table.builtin(query, "int omp_get_thread_limit(void);", [](Call& call) { return thread_limit(call); });
  table.host("int omp_get_ancestor_thread_num(int);", [](Call& call, int level) {
    return seat_at(call, level) != nullptr ? seat_at(call, level)->number : -1;
  });
  table.host("int omp_get_team_size(int);", [](Call& call, int level) {
    return seat_at(call, level) != nullptr ? seat_at(call, level)->size : -1;
  });

  constexpr auto setting = ir::Builtin::Kind::setting;
  table.builtin(setting, "int omp_get_num_procs(void);",
                [](Call& call) { return state_of(call).teams.cores(); });
  table.host("void omp_set_num_teams(int);", [](Call& call, int count) { settings_of(call).teams = count; });
  table.builtin(setting, "int omp_get_max_teams(void);", [](Call& call) {
    const int set = settings_of(call).teams;
    return set > 0 ? set : number_in(call, "OMP_NUM_TEAMS");
  });
  table.host("void omp_set_teams_thread_limit(int);",
             [](Call& call, int count) { settings_of(call).teams_thread_limit = count; });
  table.builtin(setting, "int omp_get_teams_thread_limit(void);",
                [](Call& call) { return teams_thread_limit(call); });

  // OpenMP lets an implementation keep its teams fixed in size and its inner regions on one thread.
  table.define("void omp_set_dynamic(int is_on) {}");
  table.define("int omp_get_dynamic(void) { return 0; }");
  table.define("void omp_set_nested(int is_on) {}");
  table.define("int omp_get_nested(void) { return 0; }");
  table.define("void omp_set_max_active_levels(int levels) {}");
  table.define("int omp_get_max_active_levels(void) { return 1; }");
  table.define("int omp_get_supported_active_levels(void) { return 1; }");
  table.define("int omp_get_active_level(void) { return omp_in_parallel(); }");
}

void add_time(Table& table) {
  table.host("double omp_get_wtime(void);",
             [](Call& /*call*/) { return Seconds(Clock::now().time_since_epoch()).count(); });
  table.host("double omp_get_wtick(void);",
             [](Call& /*call*/) { return Seconds(Clock::duration(1)).count(); });
}

}  // namespace

const Seat* seat_at(const Call& call, int level) {
  const Seat* seat = &seat_of(call);
  while (seat != nullptr && seat->level != level) seat = seat->outer;
  return seat;
}

int default_team_size(const Call& call) {
  State& state = state_of(call);
  long size = seat_of(call).wanted_threads;
  if (size <= 0) size = state.runtime.options().threads;
  const char* variable =
      size <= 0 && state.options.allow_environment ? std::getenv("OMP_NUM_THREADS") : nullptr;
  if (variable != nullptr) size = std::strtol(variable, nullptr, 10);
  if (size <= 0) size = usual_team_size(call);
  return static_cast<int>(std::min<long>(size, TeamPool::most_threads));
}

}  // namespace accsh::stdlib::openmp

void accsh::stdlib::add_openmp(Table& table) {
  table.header("omp.h", "#include <stddef.h>\n");
  for (const auto add_part :
       {openmp::add_time, openmp::add_constructs, openmp::add_ordering, openmp::add_other_directives,
        openmp::add_schedules, openmp::add_threads, openmp::add_affinity, openmp::add_allocators,
        openmp::add_devices, openmp::add_locks, openmp::add_tasks, openmp::add_thread_locals})
    add_part(table);
}
