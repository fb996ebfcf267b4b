// What an engine does to the process around it, and what that process may do to the engine.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <memory>
#include <thread>

#include "tests/catch.hpp"
#include "tests/engine/rig.hpp"

namespace accsh::testing {
namespace {

using namespace std::chrono_literals;

/// The kind of the error that `action` throws, or "none".
std::string outcome_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return "none";
}

/// Gives the status of `action` in a forked child, which has a minute.
int status_in_child(const std::function<int()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(action());
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

long peak_mib() {
  std::ifstream status("/proc/self/status");
  long kib = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  status >> kib;
  return kib >> 10;
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST_CASE("the library and the allocator keep to the limit on memory") {
  const std::string script = GENERATE(
      R"(static char name[20], value[9999]; memset(value, 'x', 9998);
         for (int i = 0; i < 40000; i++) sprintf(name, "n%d", i), setenv(name, value, 1);)",
      "void bye(void) { _Exit(0); } for (int i = 0; i < 15000000 && atexit(bye) == 0; i++);",
      R"(char text[9]; snprintf(text, 9, "%*d%.*f", 400000000, 1, 100000000, 1.0);)",
      R"(static char part[1 << 22], text[9]; memset(part, 'x', sizeof part - 1); char format[500] = "";
         for (int i = 0; i < 99; i++) strcat(format, "%1$s");
         snprintf(text, 9, format, part);)",
      R"(static char *all[20000];
         for (long size = 1000; size < 120000; size += size / 4) {
           long count = (12 << 20) / size;
           for (long i = 0; i < count; i++) memset(all[i] = malloc(size), 1, size);
           for (long i = 0; i < count; i++) free(all[i]);
         })",
      "static char one[1], *volatile far; for (long i = 1; i < 60000; i++) far = one + (i << 24);");
  INFO(script);
  const auto growth = [&] {
    Engine engine({.device = Device::interp, .memory_limit = 16 << 20});
    const long before = peak_mib();
    const bool has_run = outcome_of([&] { engine.eval(script); }) == "none";
    return has_run ? static_cast<int>(std::min(peak_mib() - before, 250L)) : 255;
  };
  const int mib = status_in_child(growth);
  CHECK(mib >= 0);
  CHECK(mib < 100);
}

TEST_CASE("text that does not fit the limit on memory is an error") {
  Engine engine({.device = Device::interp, .memory_limit = 1 << 20, .on_output = [](std::string_view) {}});
  CHECK(outcome_of([&] { engine.eval(R"(printf("%300000000d", 1);)"); }) == "out-of-memory");
}

TEST_CASE("reading an output leaves the host's flags alone") {
  Engine().eval(
      R"(int x; getc(stdout), getc(stderr), fgetwc(stdout), fscanf(stdout, "%d", &x), fread(&x, 1, 1, stderr);)");
  CHECK(std::ferror(stdout) == 0);
  CHECK(std::ferror(stderr) == 0);
}

TEST_CASE("a script's time zone is not ignored in silence") {
  Engine engine;
  engine.eval(R"(time_t t; setenv("TZ", "FAR-11:17", 1); gmtime(&t);)");
  CHECK(outcome_of([&] { engine.eval("localtime(&t);"); }) == "unsupported");
}

TEST_CASE("the exit handlers of a run that fails are dropped") {
  Engine engine({.device = Device::interp});
  engine.eval("void bye(void) { _Exit(9); } void fail(void) { atexit(bye); abort(); }");
  CHECK(outcome_of([&] { engine.eval("fail();"); }) == "assertion");
  CHECK(outcome_of([&] { engine.function<void()>("fail")(); }) == "assertion");
  CHECK(engine.eval("exit(1);") == 1);
}

TEST_CASE("a run whose last step overruns the limit on time fails") {
  Engine engine({.device = Device::interp, .time_limit = 300ms});
  engine.define("dawdle", [] { std::this_thread::sleep_for(400ms); });
  engine.eval("int late(void) { dawdle(); return 1; }");
  CHECK(outcome_of([&] { engine.function<int()>("late")(); }) == "timeout");
  CHECK(outcome_of([&] { engine.eval("dawdle();"); }) == "timeout");
  CHECK(engine.eval("exit(2);") == 2);
}

TEST_CASE("a callback may destroy its engine") {
  std::unique_ptr<Engine> engine;
  const auto token = std::make_shared<int>();
  engine =
      std::make_unique<Engine>(Options{.on_output = [&engine, token](std::string_view) { engine.reset(); }});
  engine->define("end", [&] { engine.reset(); });
  engine->eval("int last(void) { end(); return 1; }");
  const auto last = engine->function<int()>("last");
  SECTION("of its options") { CHECK(engine->eval(R"(puts("a"); puts("b"); exit(3);)") == 3); }
  SECTION("in an eval") {
    CHECK(outcome_of([&] { engine->eval("end(); end();"); }) == "usage");
  }
  SECTION("in a call") {
    CHECK(outcome_of([&] { last(); }) == "usage");
  }
  CHECK(token.use_count() == 1);
  CHECK(outcome_of([&] { last(); }) == "usage");
}

TEST_CASE("a forked child refuses an engine whose threads it lacks, and can destroy it") {
  constexpr const char* team =
      "int n = 0;\n#pragma omp parallel num_threads(2) reduction(+:n)\nn++;\nexit(n);";
  auto engine = std::make_unique<Engine>(Options{.device = Device::cpu});
  CHECK(status_in_child([&] { return engine->eval(team); }) == 2);
  engine->eval(team);
  CHECK(status_in_child([&] {
          if (outcome_of([&] { engine->eval(team); }) != "usage") return 0;
          engine.reset();
          return Engine({.device = Device::cpu}).eval(team);
        }) == 2);
  CHECK(engine->eval(team) == 2);
}

TEST_CASE("the deepest sources compile on a thread with a small stack") {
  const auto work = [](void* /*nothing*/) -> void* {
    std::string chain = "int f0(int x) { return x; }";
    for (int i = 1; i <= 500; ++i)
      chain += "int f" + std::to_string(i) + "(int x) { return f" + std::to_string(i - 1) + "(x) + 1; }";
    const std::string nest = repeated("if (a[0] >= 0) ", 900) + "a[0]++;";
    int sum = 0;
    for (const Device device : {Device::interp, Device::cpu}) {
      Engine engine({.device = device});
      engine.eval(chain + "int a[1];");
      engine.eval("#pragma acc serial\na[0] = f500(0) - 500;");
      engine.eval("for (int i = 0; i < 2; i++) " + nest);
      engine.eval("void deep(void) {\n#pragma acc serial\n" + nest + "} deep();");
      sum += engine.eval("exit(" + repeated("(", 240) + "a[0]" + repeated(")", 240) + ");");
    }
    _exit(sum);
  };
  CHECK(status_in_child([&] {
          pthread_attr_t attributes;
          pthread_attr_init(&attributes);
          pthread_attr_setstacksize(&attributes, 256 << 10);
          pthread_t thread{};
          pthread_create(&thread, &attributes, work, nullptr);
          return pthread_join(thread, nullptr);
        }) == 6);
}

TEST_CASE("the automatic choice passes over a GPU that is of no use") {
  namespace cuda = runtime::cuda;
  runtime::CudaDriver driver = simt::driver();
  std::string reason;
  SECTION("too old") {
    reason = "compute capability 6.6";
    driver.device_attribute = [](int* value, int, int) { return *value = 6, cuda::success; };
  }
  SECTION("taken") {
    reason = "GPU 0 cannot be used";
    driver.retain_context = [](cuda::Context*, int) { return cuda::out_of_memory; };
  }
  SECTION("full") {
    reason = "only 1 MiB";
    driver.memory_info = [](std::size_t* free, std::size_t* total) {
      return *free = *total = 1 << 20, cuda::success;
    };
  }
  std::string warnings;
  Engine engine = engine::Backstage::make_engine(
      {.on_warning = [&](std::string_view text) { warnings += text; }}, {.emulator = &driver});
  CHECK(engine.eval("int a[1];\n#pragma acc serial\na[0] = 5;\nexit(a[0]);") == 5);
  CHECK(warnings.find("regions run on the CPU") != std::string::npos);
  CHECK(warnings.find(reason) != std::string::npos);
}

TEST_CASE("a GPU's stacks suit the kernel and the card, and are given back") {
  namespace cuda = runtime::cuda;
  static std::size_t limit;
  runtime::CudaDriver driver = simt::driver();
  driver.get_limit = [](std::size_t* value, int) { return *value = limit, cuda::success; };
  driver.set_limit = [](int, std::size_t value) { return limit = value, cuda::success; };
  driver.memory_info = [](std::size_t* free, std::size_t* total) {
    return *free = *total = 768 << 20, cuda::success;
  };
  limit = 1024;
  {
    Engine engine = engine::Backstage::make_engine({.device = Device::gpu}, {.emulator = &driver});
    engine.eval(R"(int a[99]; int order(const void *x, const void *y) { return *(int *)x - *(int *)y; }
                   #pragma acc serial
                   qsort(a, 99, sizeof *a, order);)");
    CHECK(limit < 4096);
    engine.eval(
        "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n#pragma acc serial\na[0] = fib(a[1] "
        "+ 9);");
    CHECK(limit > 8 << 10);
    CHECK(limit < 16 << 10);
  }
  CHECK(limit == 1024);
}

}  // namespace
}  // namespace accsh::testing
