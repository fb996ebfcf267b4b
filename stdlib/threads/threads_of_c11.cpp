// <threads.h>, as C on top of <pthread.h>.
#include "stdlib/table.hpp"
#include "stdlib/threads/threads.hpp"

namespace accsh::stdlib {
namespace {

void add_c11_lifetimes(Table& table) {
  table.define("typedef pthread_t thrd_t;");
  table.text("thrd_start_t", "typedef int (*thrd_start_t)(void*);");
  table.text("struct __thrd_start", "struct __thrd_start { thrd_start_t function; void* argument; };");
  table.define(R"(void* __thrd_run(void* given) {
    struct __thrd_start start = *(struct __thrd_start*)given;
    free(given);
    return (void*)(long)start.function(start.argument);
  })");
  table.define(R"(int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
    struct __thrd_start* start = malloc(sizeof *start);
    if (!start) return thrd_nomem;
    *start = (struct __thrd_start){function, argument};
    int code = pthread_create(thread, NULL, __thrd_run, start);
    if (code != 0) free(start);
    return __thrd_status(code);
  })");
  table.define(R"(int thrd_join(thrd_t thread, int* status) {
    void* result;
    int code = pthread_join(thread, &result);
    if (code == 0 && status) *status = (long)result;
    return __thrd_status(code);
  })");
  table.define("int thrd_detach(thrd_t thread) { return __thrd_status(pthread_detach(thread)); }");
  table.define("void thrd_exit(int status) { pthread_exit((void*)(long)status); }");
  table.define("thrd_t thrd_current(void) { return pthread_self(); }");
  table.define("int thrd_equal(thrd_t a, thrd_t b) { return a == b; }");
  table.define("void thrd_yield(void) { sched_yield(); }");
  table.define(
      "int thrd_sleep(const struct timespec* time, struct timespec* left) { return nanosleep(time, left); }");

  table.define("typedef pthread_key_t tss_t;");
  table.text("tss_dtor_t", "typedef void (*tss_dtor_t)(void*);");
  table.define(
      "int tss_create(tss_t* key, tss_dtor_t destructor) { return __thrd_status(pthread_key_create(key, "
      "destructor)); }");
  table.define("void tss_delete(tss_t key) { pthread_key_delete(key); }");
  table.define("void* tss_get(tss_t key) { return pthread_getspecific(key); }");
  table.define(
      "int tss_set(tss_t key, void* value) { return __thrd_status(pthread_setspecific(key, value)); }");
}

void add_c11_locks(Table& table) {
  table.define("typedef pthread_mutex_t mtx_t;");
  table.define(R"(int mtx_init(mtx_t* mutex, int kind) {
    *mutex = (mtx_t){.__kind = kind & mtx_recursive ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_NORMAL};
    return thrd_success;
  })");
  table.define("void mtx_destroy(mtx_t* mutex) {}");
  for (const char* action : {"lock", "trylock", "unlock"})
    table.instance("int mtx_$(mtx_t* mutex) { return __thrd_status(pthread_mutex_$(mutex)); }", action, "");
  table.define(R"(int mtx_timedlock(mtx_t* mutex, const struct timespec* time) {
    return __thrd_status(pthread_mutex_timedlock(mutex, time));
  })");

  table.define("typedef pthread_cond_t cnd_t;");
  table.define("int cnd_init(cnd_t* condition) { return pthread_cond_init(condition, NULL); }");
  table.define("void cnd_destroy(cnd_t* condition) {}");
  for (const char* action : {"signal", "broadcast"})
    table.instance("int cnd_$(cnd_t* condition) { return pthread_cond_$(condition); }", action, "");
  table.define(
      "int cnd_wait(cnd_t* condition, mtx_t* mutex) { return __thrd_status(pthread_cond_wait(condition, "
      "mutex)); }");
  table.define(R"(int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const struct timespec* time) {
    return __thrd_status(pthread_cond_timedwait(condition, mutex, time));
  })");

  table.define("typedef pthread_once_t once_flag;");
  table.define("void call_once(once_flag* once, void (*function)(void)) { pthread_once(once, function); }");
}

}  // namespace

void add_threads_of_c11(Table& table) {
  table.header("threads.h", R"(
#include <time.h>
#define thread_local _Thread_local
#define ONCE_FLAG_INIT {0}
#define TSS_DTOR_ITERATIONS 4
)");
  table.text("thrd_success thrd_busy thrd_error thrd_nomem thrd_timedout",
             "enum { thrd_success, thrd_busy, thrd_error, thrd_nomem, thrd_timedout };");
  table.text("mtx_plain mtx_recursive mtx_timed", "enum { mtx_plain, mtx_recursive, mtx_timed };");
  table.define(R"(int __thrd_status(int code) {
    return code == 0 ? thrd_success : code == EBUSY ? thrd_busy : code == ETIMEDOUT ? thrd_timedout : thrd_error;
  })");
  add_c11_lifetimes(table);
  add_c11_locks(table);
}

}  // namespace accsh::stdlib
