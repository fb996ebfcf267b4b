/* The C API, from C and through libaccsh. */
#include <accsh/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, __LINE__)
#define FAILS(call, wanted) CHECK(!(call) && strcmp(accsh_last_error(engine)->kind, wanted) == 0)

static void check(bool holds, int line) {
  if (holds) return;
  fprintf(stderr, "the check on line %d has failed\n", line);
  exit(EXIT_FAILURE);
}

static void append(void* context, const char* text, size_t length) { strncat(context, text, length); }

static const char* element(void* context, const accsh_value* arguments, accsh_value* result) {
  ++*(int*)context;
  if (arguments[1].u32 >= arguments[0].span.count) return "no such element";
  result->f32 = ((const float*)arguments[0].span.data)[arguments[1].u32];
  return NULL;
}

static void test_variables(accsh_engine* engine) {
  accsh_value value = {.text = "word"};
  int status = 0;
  CHECK(accsh_set(engine, "title", ACCSH_TEXT, &value));
  CHECK(accsh_eval(engine, "short n = N; puts(title); exit(4);", NULL, &status) && status == 4);
  CHECK(accsh_get(engine, "n", ACCSH_DOUBLE, &value) && value.f64 == 3);
  CHECK(accsh_get(engine, "title", ACCSH_TEXT, &value) && strcmp(value.text, "word") == 0);
  FAILS(accsh_get(engine, "n", ACCSH_TEXT, &value), "type");
  FAILS(accsh_get(engine, "n", 99, &value), "usage");
  FAILS(accsh_get(engine, NULL, ACCSH_INT16, &value), "usage");
}

static void test_libraries(void) {
  accsh_options options = {sizeof options};
  accsh_engine* engine;
  int status = 0;
  CHECK(accsh_create(&options, &engine));
  FAILS(accsh_eval(engine, "#include <accsh.h>\n*(char*)accsh_adopt((void*)0x10000, 1) = 0;", NULL, NULL),
        "usage");
  accsh_destroy(engine);

  options.libraries = (const char*[]){"c", NULL};
  FAILS(accsh_create(&options, &engine), "usage");
  accsh_destroy(engine);

  options.allow = ACCSH_ALLOW_NATIVE_LIBRARIES;
  CHECK(accsh_create(&options, &engine));
  CHECK(accsh_eval(engine, "short htons(short); exit(htons(1024));", NULL, &status) && status == 4);
  accsh_destroy(engine);
}

static void test_calls(accsh_engine* engine) {
  float grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const double scale = 10;
  int calls = 0;
  CHECK(accsh_bind(engine, "grid", ACCSH_FLOAT, grid, 2, (size_t[]){2, 3}));
  CHECK(accsh_bind(engine, "scale", ACCSH_DOUBLE | ACCSH_CONST, &scale, 0, NULL));
  CHECK(accsh_define(engine, "element", ACCSH_FLOAT, 2,
                     (accsh_type[]){ACCSH_FLOAT | ACCSH_SPAN | ACCSH_CONST, ACCSH_UINT32}, element, &calls));
  CHECK(accsh_eval(engine, "double f(int* at) {\n  return scale * element(grid[1], *at);\n}", "f.acc", NULL));

  const accsh_type parameter = ACCSH_INT32 | ACCSH_SPAN;
  FAILS(accsh_find_function(engine, "f", ACCSH_FLOAT, 1, &parameter), "type");
  accsh_function* f = accsh_find_function(engine, "f", ACCSH_DOUBLE, 1, &parameter);
  int at = 2;
  const accsh_value argument = {.span = {&at, 1}};
  accsh_value result;
  CHECK(accsh_call(f, &argument, &result) && result.f64 == 60 && calls == 1);
  at = 3;
  FAILS(accsh_call(f, &argument, &result), "bad-call");
  const accsh_error* error = accsh_last_error(engine);
  CHECK(error->phase == ACCSH_PHASE_RUN && strcmp(error->file, "f.acc") == 0 && error->line == 2);
  CHECK(strstr(error->report, "no such element") != NULL);
  CHECK(accsh_wait(engine) && accsh_unbind(engine, "grid") && accsh_unbind(engine, "scale"));
  FAILS(accsh_call(f, &argument, NULL), "use-after-free");
}

static void count_bytes(void* context, const accsh_event* event) {
  if (event->what == ACCSH_EVENT_UPLOAD) *(uint64_t*)context += event->bytes;
}

static const char* interrupt(void* context, const accsh_value* arguments, accsh_value* result) {
  (void)arguments, (void)result;
  accsh_interrupt(context);
  return NULL;
}

static void test_limits_and_events(void) {
  uint64_t uploaded = 0;
  const accsh_options options = {sizeof options,       .device = ACCSH_DEVICE_INTERP,
                                 .time_limit = 1,      .memory_limit = 1 << 20,
                                 .context = &uploaded, .on_event = count_bytes};
  accsh_engine* engine = NULL;
  CHECK(accsh_create(&options, &engine) &&
        accsh_define(engine, "stop", ACCSH_VOID, 0, NULL, interrupt, engine));
  CHECK(accsh_eval(engine, "int a[5];\n#pragma acc enter data copyin(a)\n", NULL, NULL) && uploaded == 20);
  FAILS(accsh_eval(engine, "char large[2 << 20];", NULL, NULL), "out-of-memory");
  FAILS(accsh_eval(engine, "for (;;) stop();", NULL, NULL), "interrupted");
  FAILS(accsh_eval(engine, "sleep(100);", NULL, NULL), "timeout");
  accsh_destroy(engine);
}

static const char* destroy(void* engine, const accsh_value* arguments, accsh_value* result) {
  (void)arguments, (void)result;
  accsh_destroy(engine);
  return NULL;
}

static void destroy_from_callback(void) {
  accsh_engine* engine = NULL;
  CHECK(accsh_create(NULL, &engine) && accsh_define(engine, "end", ACCSH_VOID, 0, NULL, destroy, engine));
  CHECK(!accsh_eval(engine, "end(); end();", NULL, NULL));
}

int main(void) {
  destroy_from_callback();
  char output[16] = "";
  accsh_options options = {sizeof options, .device = 9};
  accsh_engine* engine = NULL;
  FAILS(accsh_create(&options, &engine), "usage");
  FAILS(accsh_eval(engine, ";", NULL, NULL), "usage");
  accsh_destroy(engine);

  options.device = ACCSH_DEVICE_INTERP;
  options.defines = (const char*[]){"N=3", NULL};
  options.context = output;
  options.on_output = append;
  CHECK(accsh_create(&options, &engine) && accsh_last_error(engine) == NULL);
  test_variables(engine);
  test_calls(engine);
  test_libraries();
  CHECK(strcmp(output, "word\n") == 0);
  accsh_destroy(engine);
  test_limits_and_events();
}
