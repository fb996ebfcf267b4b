// <pthread.h>, but for its locks.
#include "ir/builtin.hpp"
#include "ir/directive.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

ThreadData& own_data(const Call& call) { return state_of(call).threads.data_of(*call.thread); }

void add_thread_attributes(Table& table) {
  table.define("typedef struct { int __is_detached; size_t __stack_bytes, __unused[5]; } pthread_attr_t;");
  table.define(R"(int pthread_attr_init(pthread_attr_t* attributes) {
    *attributes = (pthread_attr_t){.__stack_bytes = 8 << 20};
    return 0;
  })");
  table.define("int pthread_attr_destroy(pthread_attr_t* attributes) { return 0; }");
  table.define(R"(int pthread_attr_setdetachstate(pthread_attr_t* attributes, int state) {
    if (state != PTHREAD_CREATE_JOINABLE && state != PTHREAD_CREATE_DETACHED) return EINVAL;
    attributes->__is_detached = state;
    return 0;
  })");
  table.define(R"(int pthread_attr_getdetachstate(const pthread_attr_t* attributes, int* state) {
    *state = attributes->__is_detached;
    return 0;
  })");
  // Every thread has the stack that `main` has, and its arrays lie elsewhere.
  table.define(R"(int pthread_attr_setstacksize(pthread_attr_t* attributes, size_t bytes) {
    if (bytes < PTHREAD_STACK_MIN) return EINVAL;
    attributes->__stack_bytes = bytes;
    return 0;
  })");
  table.define(R"(int pthread_attr_getstacksize(const pthread_attr_t* attributes, size_t* bytes) {
    *bytes = attributes->__stack_bytes;
    return 0;
  })");
  table.define(R"(int pthread_attr_setscope(pthread_attr_t* attributes, int scope) {
    return scope == PTHREAD_SCOPE_SYSTEM ? 0 : ENOTSUP;
  })");
}

void add_lifetimes(Table& table) {
  table.define("typedef unsigned long pthread_t;");
  table.host("int pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);",
             [](Call& call, Pointer id, Pointer attributes, Pointer function, Pointer argument) {
               if (monitor_of(call) != nullptr && call.thread->seat.team != nullptr) {
                 throw Fault(
                     Kind::unsupported, call.site->where,
                     "--check cannot follow a thread that '{}' starts in a 'parallel' region; run without it",
                     call.site->name);
               }
               if (!state_of(call).options.allow_processes) return EPERM;
               const bool is_detached = !is_null(attributes) && load<int>(call, attributes) != 0;
               return state_of(call).threads.start(call, id, function.address, argument, is_detached);
             });
  table.host("int pthread_join(pthread_t, void**);", [](Call& call, std::uint64_t id, Pointer cell) {
    Pointer result = null_pointer;
    const int code = state_of(call).threads.join(call, id, result);
    if (code != 0 || is_null(cell)) return code;
    if (result.is_stray()) call.thread->note_stray(result);
    store_pointer(call, cell, result);
    return 0;
  });
  table.host("int pthread_detach(pthread_t);",
             [](Call& call, std::uint64_t id) { return state_of(call).threads.detach(id); });
  table.host("void pthread_exit(void*);",
             [](Call& call, Pointer result) { state_of(call).threads.exit(call, result); });
  table.host("pthread_t pthread_self(void);", [](Call& call) -> std::uint64_t { return own_data(call).id; });
  table.define("int pthread_equal(pthread_t a, pthread_t b) { return a == b; }");

  table.host("void __cleanup_push(void (*)(void*), void*);",
             [](Call& call, Pointer function, Pointer argument) {
               constexpr std::size_t most_cleanups = 1 << 16;
               std::vector<ThreadData::Cleanup>& cleanups = own_data(call).cleanups;
               if (cleanups.size() == most_cleanups)
                 throw Fault(Kind::limit, call.site->where,
                             "a thread may have at most {} handlers to clean up", most_cleanups);
               cleanups.push_back({function.address, argument});
             });
  table.host("void __cleanup_pop(int);", [](Call& call, int runs) {
    std::vector<ThreadData::Cleanup>& cleanups = own_data(call).cleanups;
    if (cleanups.empty()) return;
    const ThreadData::Cleanup last = cleanups.back();
    cleanups.pop_back();
    if (runs != 0) call_with_pointer(*call.thread, last.function, last.argument, Scalar::none, *call.site);
  });
}

void add_keys(Table& table) {
  table.define("typedef unsigned pthread_key_t;");
  table.host("int pthread_key_create(pthread_key_t*, void (*)(void*));",
             [](Call& call, Pointer cell, Pointer destructor) {
               const std::optional<std::uint32_t> key = state_of(call).threads.add_key(destructor.address);
               if (key) store(call, cell, *key);
               return key ? 0 : EAGAIN;
             });
  table.host("int pthread_key_delete(pthread_key_t);",
             [](Call& call, unsigned key) { return state_of(call).threads.remove_key(key) ? 0 : EINVAL; });
  table.host("int pthread_setspecific(pthread_key_t, const void*);",
             [](Call& call, unsigned key, Pointer value) {
               if (!state_of(call).threads.has_key(key)) return EINVAL;
               std::vector<ThreadData::Specific>& specifics = own_data(call).specifics;
               const std::size_t place = key % Threads::most_keys;
               if (place >= specifics.size()) specifics.resize(place + 1);
               specifics[place] = {key, value};
               return 0;
             });
  table.host("void* pthread_getspecific(pthread_key_t);", [](Call& call, unsigned key) {
    const std::vector<ThreadData::Specific>& specifics = own_data(call).specifics;
    const std::size_t place = key % Threads::most_keys;
    return place < specifics.size() && specifics[place].key == key ? specifics[place].value : null_pointer;
  });
}

/// The pool serves one team at a time, so a thread that finds it busy is a team of one. To `--check`, started
/// threads are that team.
void fork_if_pool_is_free(Call& call, void (*fork)(Call&)) {
  auto& user = state_of(call).threads.user_of_team_pool;
  if (call.thread->seat.team != nullptr || user == call.thread) return fork(call);

  runtime::Monitor* monitor = monitor_of(call);
  const bool is_busy = monitor != nullptr && call.thread->runtime().script_threads != 0;
  if (monitor != nullptr && !is_busy) monitor->joined(0);
  if (const runtime::Thread* nobody = nullptr;
      !is_busy && user.compare_exchange_strong(nobody, call.thread)) {
    const auto leave = [](auto* holder) { *holder = nullptr; };
    const std::unique_ptr<std::atomic<const runtime::Thread*>, decltype(leave)> use(&user);
    return fork(call);
  }
  std::vector<runtime::Value> arguments(call.arguments, call.arguments + call.count);
  arguments[1].integer = 1;
  Call alone = call;
  alone.arguments = arguments.data();
  fork(alone);
}

/// The only team of a program needs only its own lock. A thread outside it may be about to start another.
bool has_rivals_outside_team(const Call& call) {
  return call.thread->seat.team == nullptr || state_of(call).threads.has_any();
}

void enter_critical(Call& call, void (*enter_in_team)(Call&)) {
  enter_in_team(call);
  if (has_rivals_outside_team(call)) state_of(call).threads.criticals.enter(call, call.arguments[0].integer);
}

void leave_critical(Call& call, void (*leave_in_team)(Call&)) {
  if (has_rivals_outside_team(call)) state_of(call).threads.criticals.leave(call, call.arguments[0].integer);
  leave_in_team(call);
}

}  // namespace

void add_threads_of_posix(Table& table) {
  table.header("pthread.h", R"(
#include <sched.h>
#define PTHREAD_CREATE_JOINABLE 0
#define PTHREAD_CREATE_DETACHED 1
#define PTHREAD_SCOPE_SYSTEM 0
#define PTHREAD_SCOPE_PROCESS 1
#define PTHREAD_PROCESS_PRIVATE 0
#define PTHREAD_PROCESS_SHARED 1
#define PTHREAD_STACK_MIN 16384
#define PTHREAD_KEYS_MAX 1024
#define PTHREAD_MUTEX_NORMAL 0
#define PTHREAD_MUTEX_DEFAULT 0
#define PTHREAD_MUTEX_RECURSIVE 1
#define PTHREAD_MUTEX_ERRORCHECK 2
#define PTHREAD_MUTEX_INITIALIZER {0}
#define PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP {.__kind = 1}
#define PTHREAD_COND_INITIALIZER {0}
#define PTHREAD_RWLOCK_INITIALIZER {0}
#define PTHREAD_ONCE_INIT {0}
#define PTHREAD_BARRIER_SERIAL_THREAD (-1)
#define pthread_cleanup_push(function, argument) do { __cleanup_push(function, argument); do {
#define pthread_cleanup_pop(runs) } while (0); __cleanup_pop(runs); } while (0)
)");
  table.refuse("pthread_ PTHREAD_", "accsh has the part of <pthread.h> that docs/library.md lists");
  table.refuse("pthread_cancel pthread_kill", "have the thread test a flag, and return");
  add_thread_attributes(table);
  add_lifetimes(table);
  add_keys(table);
  add_locks_of_posix(table);
  add_threads_of_c11(table);
  table.wrap<fork_if_pool_is_free>(ir::team_call::fork);
  table.wrap<enter_critical>(ir::team_call::enter_critical);
  table.wrap<leave_critical>(ir::team_call::leave_critical);
}

}  // namespace accsh::stdlib
