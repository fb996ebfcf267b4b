// The locks of <pthread.h>, and <semaphore.h>. Their state lies in the script's memory, so a script that
// overwrites one can only stall itself. Mutexes and conditions are built in; the rest is C on top of them.
#include <ctime>

#include "runtime/faults.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

/// The first `count` words of a lock. Not through `writable`, as `--check` would take that for a race.
template <std::size_t count>
std::span<std::atomic<std::uint32_t>, count> words_at(const Call& call, Pointer lock) {
  constexpr std::size_t bytes = count * sizeof(std::uint32_t);
  if (!lock.allows(bytes, true)) fail_argument(call, lock, bytes, true);
  if (lock.address % alignof(std::uint32_t) != 0)
    runtime::fail_misaligned(*call.site, lock.address, alignof(std::uint32_t));
  return std::span<std::atomic<std::uint32_t>, count>(
      reinterpret_cast<std::atomic<std::uint32_t>*>(lock.address), count);
}

/// When the system's `clock` shows the `struct timespec` at `time`. Nothing if that is no time.
Threads::Deadline deadline_at(const Call& call, Pointer time, clockid_t clock) {
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds a_century = std::chrono::years(100);
  const auto wanted = load<timespec>(call, time);
  timespec now{};
  if (wanted.tv_nsec < 0 || wanted.tv_nsec >= std::nano::den || ::clock_gettime(clock, &now) != 0)
    return std::nullopt;
  const Seconds left = Seconds(static_cast<double>(wanted.tv_sec) - static_cast<double>(now.tv_sec)) +
                       std::chrono::nanoseconds(wanted.tv_nsec - now.tv_nsec);
  return std::chrono::steady_clock::now() +
         std::chrono::ceil<std::chrono::nanoseconds>(std::clamp(left, Seconds(0), a_century));
}

class ScriptMutex {
 public:
  ScriptMutex(const Call& call, Pointer mutex)
      : call_(call),
        threads_(state_of(call).threads),
        key_(mutex.address),
        words_(words_at<4>(call, mutex)),
        self_(threads_.data_of(*call.thread).id) {}

  bool try_lock() {
    if (std::uint32_t seen = unlocked; state().compare_exchange_strong(seen, locked)) return own();
    if (!is_own() || kind() != PTHREAD_MUTEX_RECURSIVE) return false;
    ++depth();
    return true;
  }

  int lock(Threads::Deadline deadline = {}) {
    if (try_lock()) return 0;
    if (is_own() && kind() == PTHREAD_MUTEX_ERRORCHECK) return EDEADLK;

    // A mutex is mostly held for a moment.
    constexpr int spins = 100;
    for (int spin = 0; spin < spins; ++spin) {
      __builtin_ia32_pause();
      if (state() == unlocked && try_lock()) return 0;
    }
    while (state().exchange(awaited) != unlocked) {
      if (!threads_.wait(call_, key_, [&] { return state() == awaited; }, deadline)) return ETIMEDOUT;
    }
    own();
    return 0;
  }

  int unlock() {
    if (kind() != PTHREAD_MUTEX_NORMAL && !is_own()) return EPERM;
    if (kind() == PTHREAD_MUTEX_RECURSIVE && --depth() != 0) return 0;
    owner().store(0, std::memory_order_relaxed);
    if (state().exchange(unlocked) == awaited) threads_.wake(key_, false);
    return 0;
  }

 private:
  static constexpr std::uint32_t unlocked = 0, locked = 1, awaited = 2;

  [[nodiscard]] std::atomic<std::uint32_t>& state() const { return words_[0]; }
  [[nodiscard]] std::atomic<std::uint32_t>& owner() const { return words_[1]; }
  [[nodiscard]] std::atomic<std::uint32_t>& depth() const { return words_[2]; }
  [[nodiscard]] std::uint32_t kind() const { return words_[3]; }
  [[nodiscard]] bool is_own() const { return owner() == self_; }

  bool own() {
    owner().store(self_, std::memory_order_relaxed);
    depth().store(1, std::memory_order_relaxed);
    return true;
  }

  const Call& call_;
  Threads& threads_;
  std::uint64_t key_;
  std::span<std::atomic<std::uint32_t>, 4> words_;
  std::uint32_t self_;
};

/// A condition counts its signals. A null `time` is no deadline.
int await_signal(const Call& call, Pointer condition, Pointer mutex, Pointer time) {
  const auto words = words_at<2>(call, condition);
  const Threads::Deadline deadline =
      is_null(time) ? std::nullopt
                    : deadline_at(call, time, words[1] == CLOCK_MONOTONIC ? CLOCK_MONOTONIC : CLOCK_REALTIME);
  if (!is_null(time) && !deadline) return EINVAL;

  const std::uint32_t signals = words[0];
  if (const int code = ScriptMutex(call, mutex).unlock(); code != 0) return code;
  const bool was_woken =
      state_of(call).threads.wait(call, condition.address, [&] { return words[0] == signals; }, deadline);
  ScriptMutex(call, mutex).lock();
  return was_woken ? 0 : ETIMEDOUT;
}

int send_signal(const Call& call, Pointer condition, bool wakes_all) {
  ++words_at<1>(call, condition)[0];
  state_of(call).threads.wake(condition.address, wakes_all);
  return 0;
}

void add_mutexes(Table& table) {
  table.define(
      "typedef struct { unsigned __state, __owner, __depth, __kind; long __unused[3]; } pthread_mutex_t;");
  table.define("typedef struct { int __kind; } pthread_mutexattr_t;");
  table.define(
      "int pthread_mutexattr_init(pthread_mutexattr_t* attributes) { return attributes->__kind = 0; }");
  table.define("int pthread_mutexattr_destroy(pthread_mutexattr_t* attributes) { return 0; }");
  table.define(R"(int pthread_mutexattr_settype(pthread_mutexattr_t* attributes, int kind) {
    if (kind < PTHREAD_MUTEX_NORMAL || kind > PTHREAD_MUTEX_ERRORCHECK) return EINVAL;
    attributes->__kind = kind;
    return 0;
  })");
  table.define(R"(int pthread_mutexattr_gettype(const pthread_mutexattr_t* attributes, int* kind) {
    *kind = attributes->__kind;
    return 0;
  })");
  table.define(R"(int pthread_mutex_init(pthread_mutex_t* mutex, const pthread_mutexattr_t* attributes) {
    *mutex = (pthread_mutex_t){.__kind = attributes ? attributes->__kind : 0};
    return 0;
  })");
  table.define("int pthread_mutex_destroy(pthread_mutex_t* mutex) { return mutex->__state ? EBUSY : 0; }");
  table.host("int pthread_mutex_lock(pthread_mutex_t*);",
             [](Call& call, Pointer mutex) { return ScriptMutex(call, mutex).lock(); });
  table.host("int pthread_mutex_unlock(pthread_mutex_t*);",
             [](Call& call, Pointer mutex) { return ScriptMutex(call, mutex).unlock(); });
  table.host("int __mutex_try(pthread_mutex_t*);",
             [](Call& call, Pointer mutex) { return ScriptMutex(call, mutex).try_lock() ? 1 : 0; });
  table.define(
      "int pthread_mutex_trylock(pthread_mutex_t* mutex) { return __mutex_try(mutex) ? 0 : EBUSY; }");
  table.host("int pthread_mutex_timedlock(pthread_mutex_t*, const struct timespec*);",
             [](Call& call, Pointer mutex, Pointer time) {
               const Threads::Deadline deadline = deadline_at(call, time, CLOCK_REALTIME);
               return deadline ? ScriptMutex(call, mutex).lock(deadline) : EINVAL;
             });

  table.define("typedef pthread_mutex_t pthread_spinlock_t;");
  table.define(
      "int pthread_spin_init(pthread_spinlock_t* lock, int is_shared) { return pthread_mutex_init(lock, "
      "NULL); }");
  for (const char* action : {"destroy", "lock", "trylock", "unlock"})
    table.instance("int pthread_spin_$(pthread_spinlock_t* lock) { return pthread_mutex_$(lock); }", action,
                   "");

  table.define("typedef struct { pthread_mutex_t __mutex; int __is_done; } pthread_once_t;");
  table.define(R"(int pthread_once(pthread_once_t* once, void (*function)(void)) {
    pthread_mutex_lock(&once->__mutex);
    if (!once->__is_done) function();
    once->__is_done = 1;
    return pthread_mutex_unlock(&once->__mutex);
  })");
}

void add_conditions(Table& table) {
  table.define("typedef struct { unsigned __signals, __clock; long __unused[5]; } pthread_cond_t;");
  table.define("typedef struct { int __clock; } pthread_condattr_t;");
  table.define(
      "int pthread_condattr_init(pthread_condattr_t* attributes) { return attributes->__clock = 0; }");
  table.define("int pthread_condattr_destroy(pthread_condattr_t* attributes) { return 0; }");
  table.define(R"(int pthread_condattr_setclock(pthread_condattr_t* attributes, clockid_t clock) {
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) return EINVAL;
    attributes->__clock = clock;
    return 0;
  })");
  table.define(R"(int pthread_cond_init(pthread_cond_t* condition, const pthread_condattr_t* attributes) {
    *condition = (pthread_cond_t){.__clock = attributes ? attributes->__clock : 0};
    return 0;
  })");
  table.define("int pthread_cond_destroy(pthread_cond_t* condition) { return 0; }");
  table.host("int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*);",
             [](Call& call, Pointer condition, Pointer mutex) {
               return await_signal(call, condition, mutex, null_pointer);
             });
  table.host("int pthread_cond_timedwait(pthread_cond_t*, pthread_mutex_t*, const struct timespec*);",
             [](Call& call, Pointer condition, Pointer mutex, Pointer time) {
               return await_signal(call, condition, mutex, time);
             });
  table.host("int pthread_cond_signal(pthread_cond_t*);",
             [](Call& call, Pointer condition) { return send_signal(call, condition, false); });
  table.host("int pthread_cond_broadcast(pthread_cond_t*);",
             [](Call& call, Pointer condition) { return send_signal(call, condition, true); });
}

void add_barriers(Table& table) {
  table.define(R"(typedef struct {
    pthread_mutex_t __mutex;
    pthread_cond_t __changed;
    unsigned __count, __arrived, __round, __inside;
  } pthread_barrier_t;)");
  table.define("typedef struct { int __unused; } pthread_barrierattr_t;");
  table.define(
      "int pthread_barrierattr_init(pthread_barrierattr_t* attributes) { return attributes->__unused = 0; }");
  table.define("int pthread_barrierattr_destroy(pthread_barrierattr_t* attributes) { return 0; }");
  table.define(
      R"(int pthread_barrier_init(pthread_barrier_t* barrier, const pthread_barrierattr_t* attributes, unsigned count) {
    *barrier = (pthread_barrier_t){.__count = count};
    return count == 0 ? EINVAL : 0;
  })");
  table.define(R"(int pthread_barrier_wait(pthread_barrier_t* barrier) {
    pthread_mutex_lock(&barrier->__mutex);
    unsigned round = barrier->__round;
    int is_last = ++barrier->__arrived == barrier->__count;
    if (is_last) {
      barrier->__arrived = 0, barrier->__round++;
      pthread_cond_broadcast(&barrier->__changed);
    }
    barrier->__inside++;
    while (barrier->__round == round) pthread_cond_wait(&barrier->__changed, &barrier->__mutex);
    if (--barrier->__inside == 0) pthread_cond_broadcast(&barrier->__changed);
    pthread_mutex_unlock(&barrier->__mutex);
    return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
  })");
  // The first thread to leave may free it.
  table.define(R"(int pthread_barrier_destroy(pthread_barrier_t* barrier) {
    pthread_mutex_lock(&barrier->__mutex);
    while (barrier->__inside != 0) pthread_cond_wait(&barrier->__changed, &barrier->__mutex);
    return pthread_mutex_unlock(&barrier->__mutex);
  })");
}

void add_reader_locks(Table& table) {
  table.define(
      "typedef struct { pthread_mutex_t __mutex; pthread_cond_t __freed; int __readers, __is_written; } "
      "pthread_rwlock_t;");
  table.define("typedef struct { int __unused; } pthread_rwlockattr_t;");
  table.define(R"(int pthread_rwlock_init(pthread_rwlock_t* lock, const pthread_rwlockattr_t* attributes) {
    *lock = (pthread_rwlock_t){0};
    return 0;
  })");
  table.define("int pthread_rwlock_destroy(pthread_rwlock_t* lock) { return 0; }");
  table.define(R"(int __rwlock_take(pthread_rwlock_t* lock, int writes, int waits) {
    pthread_mutex_lock(&lock->__mutex);
    int is_busy;
    while ((is_busy = lock->__is_written || (writes && lock->__readers)) && waits)
      pthread_cond_wait(&lock->__freed, &lock->__mutex);
    if (!is_busy) writes ? lock->__is_written++ : lock->__readers++;
    pthread_mutex_unlock(&lock->__mutex);
    return is_busy ? EBUSY : 0;
  })");
  table.define("int pthread_rwlock_rdlock(pthread_rwlock_t* lock) { return __rwlock_take(lock, 0, 1); }");
  table.define("int pthread_rwlock_wrlock(pthread_rwlock_t* lock) { return __rwlock_take(lock, 1, 1); }");
  table.define("int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) { return __rwlock_take(lock, 0, 0); }");
  table.define("int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) { return __rwlock_take(lock, 1, 0); }");
  table.define(R"(int pthread_rwlock_unlock(pthread_rwlock_t* lock) {
    pthread_mutex_lock(&lock->__mutex);
    lock->__is_written = 0;
    if (lock->__readers == 0 || --lock->__readers == 0) pthread_cond_broadcast(&lock->__freed);
    return pthread_mutex_unlock(&lock->__mutex);
  })");
}

void add_semaphores(Table& table) {
  table.header("semaphore.h", "#include <time.h>\n");
  table.yield("semaphore.h", LibraryText::Yields::to_named_folders);
  // It has only the words of a mutex and a condition that are used, so that it fits in the system's `sem_t`.
  table.define("typedef struct { unsigned __mutex[4], __posted[2]; long __value; } sem_t;");
  table.define(R"(int sem_init(sem_t* semaphore, int is_shared, unsigned value) {
    *semaphore = (sem_t){.__value = value};
    return 0;
  })");
  table.define("int sem_destroy(sem_t* semaphore) { return 0; }");
  table.define(R"(int __sem_take(sem_t* semaphore, int code, const struct timespec* time) {
    pthread_mutex_lock((void*)semaphore);
    while (semaphore->__value == 0 && code == 0)
      code = pthread_cond_timedwait((void*)semaphore->__posted, (void*)semaphore, time);
    int has_one = semaphore->__value != 0;
    semaphore->__value -= has_one;
    pthread_mutex_unlock((void*)semaphore);
    if (!has_one) errno = code;
    return has_one - 1;
  })");
  table.define("int sem_wait(sem_t* semaphore) { return __sem_take(semaphore, 0, NULL); }");
  table.define("int sem_trywait(sem_t* semaphore) { return __sem_take(semaphore, EAGAIN, NULL); }");
  table.define(
      "int sem_timedwait(sem_t* semaphore, const struct timespec* time) { return __sem_take(semaphore, 0, "
      "time); }");
  table.define(R"(int sem_post(sem_t* semaphore) {
    pthread_mutex_lock((void*)semaphore);
    semaphore->__value++;
    pthread_cond_signal((void*)semaphore->__posted);
    return pthread_mutex_unlock((void*)semaphore);
  })");
  table.define(R"(int sem_getvalue(sem_t* semaphore, int* value) {
    pthread_mutex_lock((void*)semaphore);
    *value = semaphore->__value;
    return pthread_mutex_unlock((void*)semaphore);
  })");
}

}  // namespace

void add_locks_of_posix(Table& table) {
  for (const auto add_part : {add_mutexes, add_conditions, add_barriers, add_reader_locks, add_semaphores})
    add_part(table);
}

}  // namespace accsh::stdlib
