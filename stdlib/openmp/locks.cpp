// The locks of <omp.h>.
#include <atomic>

#include "runtime/team.hpp"
#include "runtime/waiting.hpp"
#include "stdlib/openmp/parts.hpp"

namespace accsh::stdlib::openmp {
namespace {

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

/// The task that owns a nested lock.
std::uint64_t own_identity(Call& call) {
  const runtime::Tasks tasks(*call.thread, *call.site);
  return reinterpret_cast<std::uint64_t>(seat_of(call).task.get());
}

void add_nested_locks(Table& table) {
  table.define("typedef struct { omp_lock_t __lock; int __depth; unsigned long __owner; } omp_nest_lock_t;");
  table.host("unsigned long __accsh_task_identity(void);", [](Call& call) { return own_identity(call); });
  table.define("void omp_init_nest_lock(omp_nest_lock_t* lock) { *lock = (omp_nest_lock_t){0}; }");
  table.define("void omp_destroy_nest_lock(omp_nest_lock_t* lock) { *lock = (omp_nest_lock_t){0}; }");
  table.define(R"(int __accsh_nest_lock(omp_nest_lock_t* lock, int waits) {
  unsigned long own = __accsh_task_identity(), owner;
#pragma omp atomic read
  owner = lock->__owner;
  if (owner == own) return ++lock->__depth;
  if (waits) omp_set_lock(&lock->__lock);
  else if (!omp_test_lock(&lock->__lock)) return 0;
#pragma omp atomic write
  lock->__owner = own;
  return lock->__depth = 1;
})");
  table.define("void omp_set_nest_lock(omp_nest_lock_t* lock) { __accsh_nest_lock(lock, 1); }");
  table.define("int omp_test_nest_lock(omp_nest_lock_t* lock) { return __accsh_nest_lock(lock, 0); }");
  table.define(R"(void omp_unset_nest_lock(omp_nest_lock_t* lock) {
  if (--lock->__depth > 0) return;
#pragma omp atomic write
  lock->__owner = 0;
  omp_unset_lock(&lock->__lock);
})");
}

void add_hints(Table& table) {
  table.text(
      "omp_sync_hint_t omp_sync_hint_none omp_sync_hint_uncontended omp_sync_hint_contended "
      "omp_sync_hint_nonspeculative omp_sync_hint_speculative",
      "typedef enum { omp_sync_hint_none, omp_sync_hint_uncontended, omp_sync_hint_contended, "
      "omp_sync_hint_nonspeculative = 4, omp_sync_hint_speculative = 8 } omp_sync_hint_t;");
  table.text(
      "omp_lock_hint_t omp_lock_hint_none omp_lock_hint_uncontended omp_lock_hint_contended "
      "omp_lock_hint_nonspeculative omp_lock_hint_speculative",
      "typedef enum { omp_lock_hint_none, omp_lock_hint_uncontended, omp_lock_hint_contended, "
      "omp_lock_hint_nonspeculative = 4, omp_lock_hint_speculative = 8 } omp_lock_hint_t;");
  table.define("void omp_init_lock_with_hint(omp_lock_t* lock, int hint) { omp_init_lock(lock); }");
  table.define(
      "void omp_init_nest_lock_with_hint(omp_nest_lock_t* lock, int hint) { omp_init_nest_lock(lock); }");
}

}  // namespace

void add_locks(Table& table) {
  add_nested_locks(table);
  add_hints(table);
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

}  // namespace accsh::stdlib::openmp
