// <omp.h>, but for its calls about devices. The threads of a host team are the gangs of a launch.
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

int processor_count() {
  cpu_set_t allowed{};
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

int team_size(const Call& call) {
  const State& state = state_of(call);
  if (const int asked = state.openmp_threads; asked > 0) return asked;
  if (const unsigned chosen = state.runtime.options().threads; chosen > 0) return static_cast<int>(chosen);
  const char* variable = state.options.allow_environment ? std::getenv("OMP_NUM_THREADS") : nullptr;
  const long inherited = variable == nullptr ? 0 : std::strtol(variable, nullptr, 10);
  return inherited > 0 ? static_cast<int>(std::min(inherited, 1024L)) : processor_count();
}

int try_lock(const Call& call, Pointer lock) {
  if (lock.address % alignof(int) != 0) runtime::fail_misaligned(*call.site, lock.address, alignof(int));
  return std::atomic_ref(*reinterpret_cast<int*>(writable(call, lock, sizeof(int)))).exchange(1) == 0 ? 1 : 0;
}

void add_threads(Table& table) {
  table.host("int omp_get_thread_num(void);",
             [](Call& call) { return static_cast<int>(call.thread->gang.index[0]); });
  table.host("int omp_get_num_threads(void);",
             [](Call& call) { return static_cast<int>(call.thread->gang.count[0]); });
  table.host("int omp_get_max_threads(void);", [](Call& call) { return team_size(call); });
  table.host("void omp_set_num_threads(int);",
             [](Call& call, int count) { state_of(call).openmp_threads = std::max(count, 1); });
  table.host("int omp_get_num_procs(void);", [](Call& /*call*/) { return processor_count(); });
  table.define("int omp_in_parallel(void) { return omp_get_num_threads() > 1; }");
  table.define("int omp_get_thread_limit(void) { return INT_MAX; }");

  // OpenMP lets an implementation keep its teams fixed in size and its inner regions on one thread.
  table.define("void omp_set_dynamic(int is_on) {}");
  table.define("int omp_get_dynamic(void) { return 0; }");
  table.define("void omp_set_nested(int is_on) {}");
  table.define("int omp_get_nested(void) { return 0; }");
  table.define("void omp_set_max_active_levels(int levels) {}");
  table.define("int omp_get_max_active_levels(void) { return 1; }");
  table.define("int omp_get_active_level(void) { return omp_in_parallel(); }");
}

void add_locks(Table& table) {
  table.define("typedef struct { int __is_held; } omp_lock_t;");
  table.define("void omp_init_lock(omp_lock_t* lock) { lock->__is_held = 0; }");
  table.define("void omp_destroy_lock(omp_lock_t* lock) { lock->__is_held = 0; }");
  table.host("int omp_test_lock(omp_lock_t*);",
             [](Call& call, Pointer lock) { return try_lock(call, lock); });
  table.host("void omp_set_lock(omp_lock_t*);", [](Call& call, Pointer lock) {
    while (try_lock(call, lock) == 0) std::this_thread::yield();
  });
  table.host("void omp_unset_lock(omp_lock_t*);", [](Call& call, Pointer lock) {
    std::atomic_thread_fence(std::memory_order_release);
    store(call, lock, 0);
  });
}

}  // namespace

void add_openmp(Table& table) {
  table.header("omp.h", "#include <stddef.h>\n");
  table.host("double omp_get_wtime(void);",
             [](Call& /*call*/) { return Seconds(Clock::now().time_since_epoch()).count(); });
  table.host("double omp_get_wtick(void);",
             [](Call& /*call*/) { return Seconds(Clock::duration(1)).count(); });
  add_threads(table);
  add_locks(table);
}

}  // namespace accsh::stdlib
