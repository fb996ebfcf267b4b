// What the `residency` pass saves, and that no host can tell. Scripts are held to a model in
// tests/properties.

#include <fmt/core.h>

#include <accsh/accsh.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/tooling.hpp"
#include "tests/catch.hpp"
#include "tests/simt/emulator.hpp"

namespace accsh::testing {
namespace {

constexpr std::uint64_t array_bytes = 4096 * sizeof(int);

struct Traffic {
  std::uint64_t in = 0, out = 0;
  std::uint64_t cleared = 0, backed_up = 0;  ///< On the emulated GPU.
};
Traffic traffic;

const runtime::CudaDriver& counting_driver() {
  static const runtime::CudaDriver table = [] {
    runtime::CudaDriver driver = simt::driver();
    driver.fill = [](std::uint64_t to, unsigned char byte, std::size_t bytes, void* stream) {
      traffic.cleared += bytes;
      return simt::driver().fill(to, byte, bytes, stream);
    };
    driver.copy = [](std::uint64_t to, std::uint64_t from, std::size_t bytes, void* stream) {
      traffic.backed_up += bytes;
      return simt::driver().copy(to, from, bytes, stream);
    };
    return driver;
  }();
  return table;
}

Engine counting_engine(Options options) {
  options.on_event = [](const Event& event) {
    if (event.what == Event::What::upload) traffic.in += event.bytes;
    if (event.what == Event::What::download) traffic.out += event.bytes;
  };
  traffic = {};
  return engine::Backstage::make_engine(std::move(options), {.emulator = &counting_driver()});
}

Options any_setup() {
  return {.device = GENERATE(Device::interp, Device::gpu), .host = GENERATE(Host::interp, Host::native)};
}

constexpr std::string_view arrays = R"(
enum { N = 4096 };
int a[N], b[N], *p = calloc(N, 4), *q = calloc(N, 4), n = N, width = 64, *t;
struct { int n, *u, *v; } grid = {N, calloc(N, 4), calloc(N, 4)}, *g = &grid;
int *rows[64], *others[64];
for (int i = 0; i < 64; i++) rows[i] = calloc(64, 4), others[i] = calloc(64, 4);
)";

/// What ten more steps move, once a few have run.
Traffic steady_traffic(Options options, std::string_view step) {
  Engine engine = counting_engine(std::move(options));
  engine.eval(
      fmt::format("{}void steps(int count) {{ for (int s = 0; s < count; s++) {{\n{}\n}} }}", arrays, step));
  const auto steps = engine.function<void(int)>("steps");
  steps(4);
  traffic = {};
  steps(10);
  return traffic;
}

TEST_CASE("a loop of kernels moves and clears nothing, however its arrays are held and named") {
  const std::string_view step = GENERATE(
      "#pragma acc parallel loop\nfor (int i = 0; i < N; i++) a[i] += b[i];",
      "#pragma acc kernels copy(a, b)\nfor (int i = 0; i < N; i++) a[i] += b[i];",
      "#pragma acc parallel loop copyin(p[0:n]) copyout(q[0:n])\nfor (int i = 0; i < n; i++) q[i] = "
      "p[i] + s;\n"
      "t = p, p = q, q = t;",
      "#pragma acc parallel loop collapse(2) copyin(p[0:n]) copyout(q[0:n])\nfor (int i = 0; i < n "
      "/ width; i++)\n"
      "for (int j = 0; j < width; j++) if (j == 0) q[i * width] = 0, q[i * width + j] = 1; else q[i "
      "* width + j] = p[j];",
      "#pragma acc data copy(p[0:n]) copyin(q[0:n])\n{\n#pragma acc parallel loop\nfor (int i = 0; "
      "i < n; i++) p[i] += q[i];\n}",
      "#pragma acc parallel loop copy(a[1:N - 2])\nfor (int i = 1; i < N - 1; i++) a[i]++;\n"
      "#pragma acc parallel loop\nfor (int i = 0; i < N; i++) b[i] = a[i];",
      "if (s == 0) {\n#pragma acc kernels\nq[0] = 1;\n}\n#pragma acc kernels copy(p[0:n]) create(q[0:n])\n"
      "{ for (int i = 0; i < n; i++) q[i] = p[i]; for (int i = 0; i < n; i++) p[i] = q[n - 1 - i]; }",
      "#pragma acc parallel loop\nfor (int i = 0; i < g->n; i++) g->v[i] += g->u[i];",
      "#pragma acc parallel loop copyin(g[0:1], g->u[0:n]) copyout(g->v[0:n])\n"
      "for (int i = 0; i < g->n; i++) g->v[i] = g->u[i];");
  INFO(step);
  const Traffic moved = steady_traffic(any_setup(), step);
  CHECK(moved.in == 0);
  CHECK(moved.out == 0);
  CHECK(moved.cleared == 0);
  CHECK(moved.backed_up == 0);
}

TEST_CASE("rows stay on a GPU") {
  const std::string_view clauses = GENERATE("", "copy(rows[0:64][0:64]) copyin(others[0:64][0:64])");
  const Traffic moved = steady_traffic(
      {.device = Device::gpu}, fmt::format("#pragma acc parallel loop {}\nfor (int i = 0; i < 64; i++)\n"
                                           "for (int j = 0; j < 64; j++) rows[i][j] += others[i][j];",
                                           clauses));
  CHECK(moved.in + moved.out == 0);
}

TEST_CASE("old values that the host may yet read are kept on the device") {
  const Traffic moved = steady_traffic({.device = Device::gpu}, R"(
    #pragma acc data copy(a)
    {
      #pragma acc parallel loop
      for (int i = 0; i < N; i++) a[i]++;
      if (s < 0) printf("%d", a[0]);
    })");
  CHECK(moved.in + moved.out == 0);
  CHECK(moved.backed_up == 10 * array_bytes);
}

TEST_CASE("a host that uses one element of a large array moves little more") {
  Engine engine = counting_engine(any_setup());
  engine.eval(R"(
    int big[1 << 20];
    int probe(void) {
      big[5000] += 10;
      #pragma acc parallel loop
      for (int i = 0; i < 1 << 20; i += 1000) big[i]++;
      return big[5000];
    })");
  const auto probe = engine.function<int()>("probe");
  CHECK(probe() == 11);
  traffic = {};
  CHECK(probe() == 22);
  CHECK(traffic.in <= 4096);
  CHECK(traffic.out <= 64 << 10);
}

TEST_CASE("an initialiser that runs again is seen by the next kernel") {
  Engine engine = counting_engine(any_setup());
  engine.eval(R"(
    struct Many { int at[500]; };
    struct Many make(int first) { return (struct Many){{first}}; }
    int first_of(const int* values) {
      int first;
      #pragma acc serial copyin(values[0:500]) copyout(first)
      first = values[0];
      return first;
    }
    int digits = 0;
    for (int s = 1; s <= 3; s++) {
      int local[500] = {s};
      digits = 100 * digits + 10 * first_of(local) + first_of(make(s + 3).at);
    })");
  CHECK(engine.get<int>("digits") == 142536);
}

TEST_CASE("the host program finds its memory current whenever it runs, and may change it") {
  std::vector<int> x(4096), seen;
  Options options = any_setup();
  options.on_output = [&](std::string_view /*text*/) { seen.push_back(x[7]); };
  Engine engine = counting_engine(std::move(options));
  engine.bind("x", x);
  engine.define("look", [&] { seen.push_back(std::exchange(x[7], 100)); });
  engine.eval(R"(
    int own[4096];
    void count(int times) {
      for (int s = 0; s < times; s++) {
        #pragma acc parallel loop
        for (int i = 0; i < 4096; i++) x[i]++, own[i]++;
      }
    }
    void story(void) { count(2); look(); count(3); puts(""); count(1); }
    void fail(void) { count(1); x[4096] = 0; })");
  const auto count = engine.function<void(int)>("count");
  count(10);
  CHECK(x[7] == 10);
  CHECK(traffic.in == 2 * array_bytes);
  CHECK(traffic.out == array_bytes);

  const auto own = engine.get<std::span<int>>("own");
  own[7] += 1000;
  engine.function<void()>("story")();
  CHECK(seen.front() == 12);
  CHECK(seen.back() == 103);
  CHECK(own[7] == 1016);
  CHECK_THROWS_AS(engine.function<void()>("fail")(), Error);
  CHECK(x[7] == 105);
}

TEST_CASE("kept copies are given up before the device's memory runs out, and count as free") {
  Options options = any_setup();
  options.device_memory_limit = 8 << 20;
  Engine engine = counting_engine(std::move(options));
  engine.eval(R"(
    int small[1 << 18], large[15 << 17];
    size_t free_memory(void) { return acc_get_property(0, acc_device_current, acc_property_free_memory); }
    size_t before = free_memory();
    #pragma acc parallel loop
    for (int i = 0; i < 100; i++) small[i] = i;
    size_t used = before - free_memory();
    #pragma acc parallel loop
    for (int i = 0; i < 100; i++) large[i] = i;
    int sum = small[99] + large[99];)");
  CHECK(engine.get<std::size_t>("used") == 0);
  CHECK(engine.get<int>("sum") == 198);
}

TEST_CASE("without checks, every copy is made") {
  Options options = any_setup();
  options.checks = false;
  const Traffic moved =
      steady_traffic(std::move(options), "#pragma acc parallel loop\nfor (int i = 0; i < N; i++) a[i]++;");
  CHECK(moved.in == 10 * array_bytes);
  CHECK(moved.out == 10 * array_bytes);
}

}  // namespace
}  // namespace accsh::testing
