/* accsh for C, and for languages that call C. <accsh/accsh.hpp> tells more of what each function does.
 *
 *   accsh_engine* engine;
 *   float x[1000] = {1};
 *   if (!accsh_create(NULL, &engine) ||
 *       !accsh_bind(engine, "x", ACCSH_FLOAT, x, 1, (size_t[]){1000}) ||
 *       !accsh_eval(engine, "for (int i = 1; i < 1000; i++) x[i] = x[i - 1] / 2;", NULL, NULL)) {
 *     fputs(accsh_last_error(engine)->report, stderr);
 *   }
 *   accsh_destroy(engine);
 *
 * A function that gives a bool gives false if it fails, and the engine works on. Each engine is for one
 * thread at a time. */
#ifndef ACCSH_C_API_H
#define ACCSH_C_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct accsh_engine accsh_engine;
typedef struct accsh_function accsh_function;

enum { ACCSH_DEVICE_AUTO, ACCSH_DEVICE_GPU, ACCSH_DEVICE_CPU, ACCSH_DEVICE_INTERP };
enum {
  ACCSH_ALLOW_FILES = 1,
  ACCSH_ALLOW_ENVIRONMENT = 2,
  ACCSH_ALLOW_PROCESSES = 4,
  ACCSH_ALLOW_NATIVE_LIBRARIES = 8
};

/* The text has no terminator, and lasts only for the call. */
typedef void (*accsh_text_callback)(void* context, const char* text, size_t length);

enum { ACCSH_EVENT_REGION, ACCSH_EVENT_LAUNCH, ACCSH_EVENT_UPLOAD, ACCSH_EVENT_DOWNLOAD };

/* Something that has taken time. It lasts only for the call. */
typedef struct accsh_event {
  int what;
  const char* name; /* Of a region, its directive; of a launch, the function; of a transfer, the variable. */
  const char* file;
  unsigned line;
  double start; /* Seconds since the engine was made. */
  double seconds;
  uint64_t bytes;
} accsh_event;

/* Zero is each member's default, so begin with `accsh_options options = {sizeof options};`. */
typedef struct accsh_options {
  size_t size; /* Later releases add members at the end. */
  int device;
  unsigned threads;
  unsigned allow;             /* Ways out of the sandbox: ACCSH_ALLOW_..., joined by |. */
  const char* const* defines; /* Both lists end with a null. */
  const char* const* include_paths;
  double time_limit;   /* Seconds, for each evaluation and each call. */
  size_t memory_limit; /* Bytes. */
  size_t device_memory_limit;
  void* context; /* For the callbacks. */
  accsh_text_callback on_output;
  accsh_text_callback on_error_output;
  accsh_text_callback on_warning;
  void (*on_event)(void* context, const accsh_event* event);
  const char* const* libraries; /* These end with a null too, and need ACCSH_ALLOW_NATIVE_LIBRARIES. */
  const char* const* library_paths;
} accsh_options;

enum { ACCSH_PHASE_SETUP, ACCSH_PHASE_COMPILE, ACCSH_PHASE_RUN };

typedef struct accsh_error {
  int phase;
  const char* kind;   /* A word that stays the same from release to release, such as "bounds". */
  const char* report; /* For people: each error with its source line and the calls that led to it. */
  const char* file;   /* Empty, with line and column 0, for an error that has no place. */
  unsigned line;
  unsigned column;
} accsh_error;

/* One of these; or, joined by |, a number's type with ACCSH_SPAN or ACCSH_DEVICE_SPAN, and perhaps
 * ACCSH_CONST. */
typedef unsigned accsh_type;
enum {
  ACCSH_VOID,
  ACCSH_BOOL,
  ACCSH_CHAR,
  ACCSH_INT8,
  ACCSH_UINT8,
  ACCSH_INT16,
  ACCSH_UINT16,
  ACCSH_INT32,
  ACCSH_UINT32,
  ACCSH_INT64,
  ACCSH_UINT64,
  ACCSH_FLOAT,
  ACCSH_DOUBLE,
  ACCSH_TEXT,

  ACCSH_SPAN = 0x100,
  ACCSH_DEVICE_SPAN = 0x200,
  ACCSH_CONST = 0x400
};

typedef union accsh_value {
  bool boolean;
  char character;
  int8_t i8;
  uint8_t u8;
  int16_t i16;
  uint16_t u16;
  int32_t i32;
  uint32_t u32;
  int64_t i64;
  uint64_t u64;
  float f32;
  double f64;
  const char* text; /* From `accsh_get` or `accsh_call`, it lasts until one of them gives another. */
  struct {
    void* data;
    size_t count;
  } span;
} accsh_value;

/* `options` may be null. Even if this fails there is an engine, to ask for the error and to destroy. */
bool accsh_create(const accsh_options* options, accsh_engine** engine);
void accsh_destroy(accsh_engine* engine);

/* Of the latest failure, until the next; null if there has been none. */
const accsh_error* accsh_last_error(const accsh_engine* engine);

/* `name`, for messages, and `status`, for what `main` or `exit` gave, may be null. */
bool accsh_eval(accsh_engine* engine, const char* source, const char* name, int* status);
bool accsh_eval_file(accsh_engine* engine, const char* path, int* status);

bool accsh_get(accsh_engine* engine, const char* name, accsh_type type, accsh_value* value);
bool accsh_set(accsh_engine* engine, const char* name, accsh_type type, const accsh_value* value);

/* Shows an array of `rank` extents to scripts, with no copy; with a rank of 0, one number. `type` is that of
 * an element, with ACCSH_CONST if it is read-only and ACCSH_DEVICE_SPAN if the array is on the GPU. */
bool accsh_bind(accsh_engine* engine, const char* name, accsh_type type, const void* data, size_t rank,
                const size_t* extents);
bool accsh_unbind(accsh_engine* engine, const char* name);

/* Gives null; or a message, which ends the script with an error of the kind "bad-call". */
typedef const char* (*accsh_callback)(void* context, const accsh_value* arguments, accsh_value* result);

bool accsh_define(accsh_engine* engine, const char* name, accsh_type result, size_t count,
                  const accsh_type* parameters, accsh_callback callback, void* context);

/* A script's function of just this type, or null. It lasts as long as the engine, and follows redefinitions.
 */
accsh_function* accsh_find_function(accsh_engine* engine, const char* name, accsh_type result, size_t count,
                                    const accsh_type* parameters);

/* `result` may be null. */
bool accsh_call(accsh_function* function, const accsh_value* arguments, accsh_value* result);

/* Waits for the `async` work that calls have left running. */
bool accsh_wait(accsh_engine* engine);

/* Makes the evaluation or call that is under way fail. Any thread may call it, and so may a signal handler.
 */
void accsh_interrupt(accsh_engine* engine);

#ifdef __cplusplus
}
#endif

#endif
