// Defining things again, and freeing what that leaves behind.
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/catch.hpp"
#include "tests/engine/rig.hpp"

namespace accsh::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Makes enough garbage for a collection before the next source.
void force_collection(Rig& rig) {
  rig.eval("/*" + std::string(1 << 20, ' ') + "*/");
  rig.eval(";");
}

/// One of everything that a reload could leave behind, and each version's differ.
std::string version(int number) {
  return fmt::format(R"(
#include <stdio.h>
#define SCALE {0}
typedef struct Body Body;
struct Body {{ Body *next; double mass; char tag[{1}]; }};
enum {{ count = 8 }};
const double weights[count] = {{{0}, 1, 1, 1, 1, 1, 1, 1}};
#pragma acc declare copyin(weights)
int size = 1000;
double scratch[size];
const char *label = "version {0}";
static double weigh(int i, double w[][{1}]) {{ return SCALE * weights[i]; }}
double (*chosen)(int, double[][{1}]) = weigh;
int main(int argc, char **argv) {{
  static Body bodies[100];
  double sum = 0;
  #pragma acc parallel loop reduction(+:sum)
  for (int i = 0; i < count; i++) sum += chosen(i, 0);
  #pragma omp parallel num_threads(2)
  bodies[omp_get_thread_num()].mass = sum;
  free(malloc(8));
  printf("%s: %.0f", label, bodies[1].mass);
}})",
                     number, number % 3 + 1);
}

std::int64_t heap_bytes() { return static_cast<std::int64_t>(mallinfo2().uordblks); }

std::int64_t resident_bytes() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

void reload(Rig& rig, int first, int end) {
  for (int number = first; number < end; ++number) {
    const std::int64_t sum = std::int64_t{number} * (number + 7);
    REQUIRE(rig.eval(version(number)) == fmt::format("version {}: {}", number, sum));
    REQUIRE(rig.error_of(version(number) + " oops").phase() == Error::Phase::compile);
  }
  force_collection(rig);
}

TEST_CASE("callers, pointers and kernels follow a redefined function") {
  const Setup setup = GENERATE(from_range(all_setups()));
  INFO(setup.name);
  Rig rig(setup);
  rig.eval(R"(
    static inline int f(int i) { return 1; }
    int (*pointer)(int) = f;
    void report(void) {
      int host = 0, direct = 0, indirect = 0, team = 0;
      for (int i = 0; i < 4; i++) host += f(i) + pointer(i);
      #pragma acc parallel loop reduction(+:direct, indirect)
      for (int i = 0; i < 4; i++) direct += f(i), indirect += pointer(i);
      #pragma omp parallel num_threads(2) reduction(+:team)
      team += f(3);
      printf("%d %d %d %d", host, direct, indirect, team);
    })");
  CHECK(rig.eval("report();") == "8 4 4 2");
  CHECK(rig.eval("static inline int f(int i) { return i; } report();") == "12 6 6 6");

  INFO("a kernel can call a function that is newer than itself");
  CHECK(rig.eval("int g(int i) { return 10; } pointer = g; report();") == "46 6 40 6");

  INFO("a failure at any stage leaves all as it was");
  CHECK(rig.error_of("int f(int i) { return 2; } int oops = ;").kind() == "syntax");
  CHECK(rig.error_of("int f(int i) { return 2; } int oops = unknown;").kind() == "undeclared");
  CHECK(rig.error_of("int f(int i) { return rand(); }").kind() == "no-device-code");
  CHECK(rig.error_of("int f(int i) { return 2; } char huge[1L << 46];").kind() == "out-of-memory");
  force_collection(rig);
  CHECK(rig.eval("report();") == "46 6 40 6");
  CHECK(rig.take_warnings().empty());
}

TEST_CASE("statements that have run do not hold a function to its old ways") {
  Rig rig(all_setups().front());
  rig.eval(
      "int a[2]; int f(void) { return 1; }\n#pragma acc parallel loop\nfor (int i = 0; i < 2; i++) a[i] = "
      "f();");
  CHECK(rig.eval(R"(int f(void) { return rand() * 0; } printf("%d %d", a[1], f());)") == "1 0");
}

TEST_CASE("a variable keeps its value and its device data unless it is initialised again") {
  const Setup setup = GENERATE(from_range(all_setups()));
  INFO(setup.name);
  Rig rig(setup);
  const auto script = [](int step) {
    return fmt::format(R"(
      typedef struct {{ int steps; }} State;
      State state;
      int step[1] = {{{}}};
      #pragma acc enter data copyin(state, step)
      int seen;
      #pragma acc serial present(state, step) copyout(seen)
      seen = state.steps += step[0];
      printf("%d", seen);)",
                       step);
  };
  CHECK(rig.eval(script(1)) == "1");
  CHECK(rig.eval(script(10)) == "11");
  force_collection(rig);
  CHECK(rig.eval(script(100)) == "111");
}

TEST_CASE("a struct that is defined alike stays one type, and a changed one is new throughout") {
  Rig rig(all_setups().front());
  const std::string list = "typedef struct N N; struct N { N *next; int value; };";
  rig.eval(list + "N node = {&node, 7}; int get(N *n) { return n->next->value; }");
  rig.eval("int use(void) { N copy = node; return get(&copy); }");
  CHECK(rig.eval(list + R"(N node; int get(N *n) { return -n->value; } printf("%d", use());)") == "-7");
  CHECK(rig.take_warnings().empty());
  CHECK(rig.eval(R"(typedef struct N N; struct N { N *next; long more[3]; }; printf("%zu", sizeof(N));)") ==
        "32");
}

TEST_CASE("older code that cannot follow a definition is named") {
  Rig rig(all_setups().front());
  rig.eval("const int k = 2; int f(int i) { return i; } int g(void) { return f(3) * k; }");
  rig.eval("double f(double x) { return -x; }");
  CHECK_THAT(rig.take_warnings(), ContainsSubstring("'g' still uses the earlier one"));
  rig.eval("const int k = 5;");
  CHECK_THAT(rig.take_warnings(), ContainsSubstring("'g' still uses the earlier one"));
  force_collection(rig);
  CHECK(rig.eval(R"(printf("%d %g", g(), f(k));)") == "6 -5");
}

TEST_CASE("a file that is loaded again reads its macros and guarded headers anew") {
  namespace fs = std::filesystem;
  std::string folder = fs::temp_directory_path() / "accsh-XXXXXX";
  REQUIRE(mkdtemp(folder.data()));
  Rig rig(all_setups().front(), {.defines = {"GIVEN=9"}});
  for (const int number : {1, 2}) {
    std::ofstream(folder + "/guarded.h")
        << "#ifndef GUARD\n#define GUARD\nint a = " << number << ";\n#endif\n";
    std::ofstream(folder + "/once.h") << "#pragma once\nint b = " << number << ";\n";
    std::ofstream(folder + "/main.acc")
        << "#include \"guarded.h\"\n#include \"once.h\"\n#ifndef C\n#define C " << number
        << "\n#endif\nprintf(\"%d %d %d %d\", a, b, C, GIVEN);";
    CHECK(rig.run({folder + "/main.acc"}) == fmt::format("{0} {0} {0} 9", number));
    force_collection(rig);
  }
  fs::remove_all(folder);
}

TEST_CASE("what memory points to outlives its source") {
  const Setup setup = GENERATE(from_range(all_setups()));
  INFO(setup.name);
  Rig rig(setup);
  rig.eval(R"(
    struct Kept { const char *text; int (*call)(void); int *counter; } *kept = malloc(sizeof *kept);
    int *counter(void) { static int count = 41; return &count; }
    int answer(void) { return 42; }
    *kept = (struct Kept){"old text" + 4, answer, counter()};)");
  rig.eval("int *numbers = malloc(16);\n#pragma acc enter data create(numbers[0:2])");
  rig.eval("void counter(int other) {} void answer(int other) {} int *numbers;");
  force_collection(rig);
  CHECK(rig.eval(R"(printf("%s %d %d", kept->text, kept->call(), ++*kept->counter);)") == "text 42 42");
  CHECK_THAT(rig.error_of("numbers[4] = 0;").what(),
             ContainsSubstring("test.acc:1:16: note: the memory came from"));
  if (setup.device != Device::cpu) CHECK_THAT(rig.engine().present(), ContainsSubstring("numbers"));
}

TEST_CASE("reloading leaves nothing behind") {
  const Setup setup = GENERATE(from_range(all_setups()));
  INFO(setup.name);
  const int rounds = setup.device == Device::interp ? 60 : 10;
  Rig rig(setup);
  reload(rig, 0, rounds);
  const std::int64_t before = heap_bytes();
  reload(rig, rounds, 2 * rounds);
  // The IR of one version alone is some 100 KB.
  CHECK(heap_bytes() - before < 256 << 10);
}

TEST_CASE("memory is flat over 10,000 reloads", "[.long]") {
  const Setup setup = GENERATE(from_range(all_setups()));
  if (setup.is_emulated) return;  // The emulator's own linker grows.
  Rig rig(setup);
  reload(rig, 0, 5000);  // Freed memory waits for some thousand frees before it is used again.
  const std::int64_t heap = heap_bytes(), resident = resident_bytes();
  reload(rig, 5000, 15'000);
  WARN(setup.name << ": the heap grew by " << heap_bytes() - heap << " bytes, and the process by "
                  << resident_bytes() - resident);
  CHECK(heap_bytes() - heap < 1 << 20);
  CHECK(resident_bytes() - resident < 8 << 20);
}

}  // namespace
}  // namespace accsh::testing
