// Interrupts, and limits on time and memory.
#include <atomic>
#include <chrono>
#include <thread>

#include "tests/catch.hpp"
#include "tests/engine/rig.hpp"

namespace accsh::testing {
namespace {

using namespace std::chrono_literals;

constexpr const char* state = R"(
  long n = 1L << 60;
  double kept[4] = {1, 2, 3, 4}, out[64];
  #pragma acc enter data copyin(kept)
  long fib(int i) { return i < 2 ? i : fib(i - 1) + fib(i - 2); }
  double chew(double x, long turns) { for (long i = 0; i < turns; i++) x = x * 0.5 + 1; return x; }
  void report(void) {
    double sum = 0;
    #pragma acc parallel loop gang vector num_gangs(2) reduction(+:sum) present(kept)
    for (int i = 0; i < 4; i++) sum += kept[i];
    printf("%g", sum);
  })";

const std::vector<std::string> endless_on_host{
    "for (;;);",
    "again: goto again;",
    "do n++; while (n);",
    "out[0] = chew(0, n);",
    "for (long i = 0; i < n; i++) out[i & 63] += i;",
    "out[0] = fib(90);",
    "sleep(100000);",
    "int order(const void *a, const void *b) { for (;;); } qsort(out, 2, 8, order);",
    "void bye(void) { for (;;); } atexit(bye);",
    "#pragma omp parallel num_threads(3)\n{ if (omp_get_thread_num() == 1) for (;;);\n#pragma omp barrier\n}",
    "#pragma omp parallel for\nfor (long i = 0; i < n; i++) out[0] = chew(out[1], 5);",
    R"(omp_lock_t lock;
       #pragma omp parallel num_threads(2)
       { omp_set_lock(&lock); for (;;); })",
    R"(#pragma omp parallel num_threads(2)
       #pragma omp critical
       for (;;);)",
};

const std::vector<std::string> endless_on_device{
    "#pragma acc parallel loop\nfor (int i = 0; i < 64; i++) while (kept[0] > 0) out[i]++;",
    "#pragma acc parallel loop\nfor (int i = 0; i < 64; i++) { again: if (i == 37) goto again; }",
    "#pragma acc serial\nout[0] = chew(0, n);",
    "#pragma acc parallel loop\nfor (int i = 0; i < 64; i++) out[i] = fib(80);",
    "double s = 0;\n#pragma acc parallel loop reduction(+:s)\nfor (long i = 0; i < n; i++) s += kept[i & 3];",
    R"(#pragma acc parallel loop gang
       for (int g = 0; g < 4; g++) for (double s = 0; s >= 0;) {
         #pragma acc loop vector reduction(+:s)
         for (int i = 0; i < 200; i++) s += chew(kept[g], i == 99 ? 1000 : 1);
         out[g] = s;
       })",
    R"(for (int queue = 1; queue <= 2; queue++) {
         #pragma acc serial async(queue) present(kept)
         while (kept[0] > 0);
       })",
    "for (;;) {\n#pragma acc parallel loop present(kept)\nfor (int i = 0; i < 4; i++) kept[i] += 0;\n}",
};

/// Merely to start its gangs would take the emulator minutes.
constexpr const char* largest_grid = R"(#pragma acc parallel loop collapse(2)
  for (long i = 0; i < 1 << 30; i++) for (long j = 0; j < 1 << 30; j++) if (kept[j & 3] < 0) out[0] = i;)";

/// Interrupts the engine soon after the script has begun, however long it takes to compile.
Error interrupted(Rig& rig, const std::string& script) {
  const std::jthread other([&](const std::stop_token& stop) {
    while (!rig.has_printed && !stop.stop_requested()) std::this_thread::sleep_for(1ms);
    std::this_thread::sleep_for(100ms);
    rig.engine().interrupt();
  });
  return rig.error_of("puts(\"begun\");\n" + script);
}

TEST_CASE("an interrupt stops endless code, and the engine works on with its data") {
  const Setup setup = GENERATE(from_range(all_setups()));
  Rig rig(setup);
  rig.eval(state);
  std::vector<std::string> scripts = endless_on_device;
  if (setup.device != Device::gpu)
    scripts.insert(scripts.end(), endless_on_host.begin(), endless_on_host.end());
  if (!setup.is_emulated) scripts.emplace_back(largest_grid);
  for (const std::string& script : scripts) {
    INFO(setup.name << ": " << script);
    rig.has_printed = false;
    const auto start = std::chrono::steady_clock::now();
    const Error error = interrupted(rig, script);
    CHECK(std::chrono::steady_clock::now() - start < 20s);
    CHECK(error.kind() == "interrupted");
    CHECK(error.line() != 0);
    CHECK(rig.eval("report();") == "10");
  }
}

TEST_CASE("an interrupt between runs does nothing") {
  Engine engine({.device = Device::interp});
  engine.interrupt();
  CHECK(engine.eval("int n = 0; while (n < 5) n++; exit(n);") == 5);
}

TEST_CASE("loops that poll compute what others do") {
  const Setup setup = GENERATE(from_range(all_setups()));
  INFO(setup.name);
  Rig rig(setup);
  CHECK(rig.eval(R"(
    long n = 200003, sum = 0, first = -1;
    #pragma acc serial copy(sum, first)
    {
      for (long i = 5; i < n; i += 3) sum += i;
      for (long i = 0; i < n; i++) if (i * i > 30000000000) { first = i; break; }
    }
    for (long i = LONG_MAX - n; i < LONG_MAX; i++) if (i & 1) sum--; else continue;
    printf("%ld %ld", sum, first);)") == "6666666664 173206");
}

TEST_CASE("the time limit holds for each run by itself") {
  const Setup setup = GENERATE(from_range(all_setups()));
  INFO(setup.name);
  Rig rig(setup, {.interruptible = false, .time_limit = setup.device == Device::interp ? 500ms : 2s});
  rig.eval("int go[1] = {1};");
  CHECK(rig.error_of("#pragma acc serial\nwhile (go[0]);").kind() == "timeout");
  CHECK(rig.eval(R"(usleep(1000); printf("%d", go[0]);)") == "1");
}

TEST_CASE("the limit on memory holds for the heap, variables and the stack") {
  const Setup setup = GENERATE(from_range(all_setups()));
  INFO(setup.name);
  Rig rig(setup, {.memory_limit = 8 << 20});
  const std::string fits =
      R"(char *p = malloc(7 << 20); printf("%d%d", p != 0, malloc(2 << 20) != 0); free(p);)";
  CHECK(rig.eval(fits) == "10");
  CHECK(rig.eval(R"(
    void **list = 0; long count = 0;
    for (void **next; (next = malloc(1000)); list = next, count++) *next = list;
    for (void **next; list; list = next) next = *list, free(list);
    printf("%d", count > 5000 && count < 8389);)") == "1");
  CHECK(rig.error_of("char big[9 << 20];").kind() == "out-of-memory");
  CHECK(rig.error_of("big[0] = 1;").kind() == "undeclared");
  CHECK(rig.error_of("void f(char *q) { char a[50000]; p = a; f(a); } f(0);").phase() == Error::Phase::run);
  CHECK(rig.eval(fits) == "10");
}

TEST_CASE("the limit on device memory holds for clauses and acc_malloc") {
  const Setup setup = GENERATE(from_range(all_setups()));
  if (setup.device == Device::cpu) return;
  INFO(setup.name);
  Rig rig(setup, {.device_memory_limit = 4 << 20});
  rig.eval("char a[3 << 20], b[3 << 20];\n#pragma acc enter data create(a)");
  CHECK(rig.error_of("#pragma acc enter data create(b)").kind() == "out-of-memory");
  CHECK(rig.eval(R"(printf("%zu", acc_get_property(0, acc_device_current, acc_property_free_memory));)") ==
        "1048576");
  CHECK(rig.eval(R"(printf("%d%d", acc_malloc(2 << 20) != 0, acc_is_present(a, 1));)") == "01");
  CHECK(rig.eval("#pragma acc exit data delete(a)\n#pragma acc enter data create(b)\nputchar('1');") == "1");
}

// The emulator's memory is the host's, so it is not filled; tests/failure refuses its allocations instead.
TEST_CASE("a real GPU works on after it has been full, has faulted and has been interrupted") {
  const Setup setup = all_setups().back();
  if (setup.name != "gpu") return;
  Rig rig(setup, {.time_limit = 20s});
  rig.eval(R"(
    int sum(int last, int is_endless) {
      int a[100], total = 0;
      #pragma acc parallel loop reduction(+:total) create(a)
      for (int i = 0; i <= last; i++) {
        total += a[i] = i;
        while (is_endless && a[i] >= 0);
      }
      return total;
    }
    void* blocks[4096];
    int count = 0;
    char large[1 << 30];)");
  const auto works = [&] { return rig.eval(R"(printf("%d", sum(99, 0));)") == "4950"; };
  CHECK(works());

  rig.eval("while ((blocks[count] = acc_malloc(1 << 29)) != 0) count++;");
  CHECK(rig.error_of("#pragma acc data create(large)\n;").kind() == "out-of-memory");
  rig.eval("while (count > 0) acc_free(blocks[--count]);\n#pragma acc data create(large)\n;");
  CHECK(works());

  CHECK(rig.error_of("sum(100, 0);").kind() == "bounds");
  CHECK(works());

  std::jthread later([&] {
    std::this_thread::sleep_for(1s);
    rig.engine().interrupt();
  });
  CHECK(rig.error_of("sum(99, 1);").kind() == "interrupted");
  CHECK(works());
}

}  // namespace
}  // namespace accsh::testing
