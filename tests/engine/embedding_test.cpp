#include <accsh/accsh.hpp>
#include <array>
#include <cfenv>
#include <complex>
#include <numeric>
#include <thread>

#include "engine/tooling.hpp"
#include "tests/catch.hpp"
#include "tests/engine/failure.hpp"
#include "tests/simt/emulator.hpp"

namespace {

using accsh::Device;
using accsh::DeviceSpan;
using accsh::Engine;
using accsh::Error;
using accsh::Host;
using Catch::Matchers::ContainsSubstring;

/// The GPU is the emulator's.
Engine engine_on(Device device, Host host = Host::automatic) {
  return accsh::engine::Backstage::make_engine(
      {.device = device, .host = host},
      {.emulator = device == Device::gpu ? &accsh::simt::driver() : nullptr});
}

Engine engine_on_any_device() { return engine_on(GENERATE(Device::interp, Device::cpu, Device::gpu)); }
Engine engine_on_any_host() { return engine_on(Device::interp, GENERATE(Host::interp, Host::native)); }

using accsh::testing::failure;

template <typename Signature>
std::string failure_to_find(Engine& engine, std::string_view name) {
  return failure([&] { std::ignore = engine.function<Signature>(name); });
}

template <typename T>
std::string failure_to_get(Engine& engine, std::string_view name) {
  return failure([&] { std::ignore = engine.get<T>(name); });
}

constexpr std::string_view sum_of_x = R"(double sum(int n) {
  double s = 0;
  #pragma acc parallel loop reduction(+:s)
  for (int i = 0; i < n; i++) s += x[i];
  return s;
})";

struct Vec {
  float x, y;
};

struct Body {
  char tag;
  Vec at;
  long hidden;
  std::array<short, 3> marks;
};

void define_structs(Engine& engine) {
  engine.define_struct<Vec>("Vec", {{"y", &Vec::y}, {"x", &Vec::x}});
  engine.define_struct<Body>("Body", {{"tag", &Body::tag}, {"at", &Body::at}, {"marks", &Body::marks}});
}

/// Floats in the emulator's memory, which the host can read in place.
class DeviceBuffer {
 public:
  explicit DeviceBuffer(std::size_t count) : count_(count) {
    REQUIRE(accsh::simt::driver().allocate(&address_, count * sizeof(float)) == 0);
    std::fill_n(span().data, count, 1.0F);
  }
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer() { accsh::simt::driver().free(address_); }

  [[nodiscard]] DeviceSpan<float> span() const { return {reinterpret_cast<float*>(address_), count_}; }

 private:
  std::uint64_t address_ = 0;
  std::size_t count_;
};

}  // namespace

TEST_CASE("every kind of number passes to a script's function and back") {
  enum class Colour : int { red, green };
  Engine engine = engine_on_any_host();
  engine.eval(R"(
    double mix(signed char a, unsigned short b, int c, long long d, float e, bool f) { return 0.0 + a + b + c + d + e + f; }
    unsigned char low(unsigned long x) { return x; }
    long double third(long double x) { return x / 3; }
    float _Complex square(float _Complex z) { return z * z; }
    enum colour { red, green } next(enum colour c) { return c + 1; })");
  CHECK(engine.function<double(signed char, unsigned short, int, long, float, bool)>("mix")(
            -1, 65535, -4, 1L << 40, 0.5F, true) == 65531.5 + (1L << 40));
  CHECK(engine.function<unsigned char(std::size_t)>("low")(0x1FE) == 0xFE);
  CHECK(engine.function<long double(long double)>("third")(1) == 1.0L / 3);
  CHECK(engine.function<std::complex<float>(std::complex<float>)>("square")({0, 2}) == -4.0F);
  CHECK(engine.function<Colour(Colour)>("next")(Colour::red) == Colour::green);
}

TEST_CASE("a function's type is checked at look-up") {
  Engine engine = engine_on(Device::interp);
  engine.eval("double norm(float* x, int n) { return 0; } int any(int n, ...) { return n; }");
  CHECK(failure_to_find<double(std::span<float>, int)>(engine, "norm") == "none");
  CHECK(failure_to_find<float(std::span<float>, int)>(engine, "norm") == "type");
  CHECK(failure_to_find<double(std::span<float>, unsigned)>(engine, "norm") == "type");
  CHECK(failure_to_find<double(std::span<const float>, int)>(engine, "norm") == "type");
  CHECK(failure_to_find<double(std::span<float>)>(engine, "norm") == "type");
  CHECK(failure_to_find<int(int)>(engine, "any") == "type");
  CHECK_THROWS_WITH(engine.function<int(std::span<double>)>("norm"), ContainsSubstring("'int (double *)'"));
  CHECK_THROWS_WITH(engine.function<void()>("nrom"), ContainsSubstring("did you mean 'norm'"));
}

TEST_CASE("the automatic device warns once of a broken driver, and not of an absent GPU") {
  using accsh::runtime::cuda::Result;
  static constexpr Result driver_mismatch = 803;
  static Result result;
  result = GENERATE(driver_mismatch, accsh::runtime::cuda::no_device, accsh::runtime::cuda::stub_library);
  accsh::runtime::CudaDriver driver = accsh::simt::driver();
  driver.init = [](unsigned) { return result; };
  std::vector<std::string> warnings;
  Engine engine = accsh::engine::Backstage::make_engine(
      {.on_warning = [&](std::string_view text) { warnings.emplace_back(text); }}, {.emulator = &driver});
  engine.eval("double x[4] = {1, 2, 3, 4};" + std::string(sum_of_x));
  CHECK(warnings.empty());
  const auto sum = engine.function<double(int)>("sum");
  CHECK(sum(4) + sum(2) == 13);
  REQUIRE(warnings.size() == (result == driver_mismatch ? 1 : 0));
  for (const std::string& text : warnings)
    CHECK_THAT(text, ContainsSubstring("on the CPU, as the NVIDIA driver"));
}

TEST_CASE("a handle follows redefinitions, and fails cleanly without its engine") {
  accsh::Function<int()> answer;
  CHECK(failure(answer) == "usage");
  {
    Engine engine = engine_on_any_host();
    engine.eval("int answer(void) { return 1; }");
    answer = engine.function<int()>("answer");
    CHECK(answer() == 1);
    engine.eval("int answer(void) { return 2; }");
    CHECK(failure([&] { engine.eval("int answer(void) { return missing; }"); }) == "undeclared");
    CHECK(answer() == 2);
    engine.eval("double answer(void) { return 3; }");
    CHECK(failure(answer) == "type");
    engine.eval("int answer(void) { return 4; }");
    const Engine moved = std::move(engine);
    CHECK(answer() == 4);
  }
  CHECK(failure(answer) == "usage");
}

TEST_CASE("a fault has the script's stack") {
  Engine engine = engine_on_any_host();
  engine.eval("int down(int n) { return n ? 1 + down(n - 1) : 1 / n; }\nint top(void) { return down(20); }",
              "s.acc");
  std::string stack;
  try {
    engine.function<int()>("top")();
  } catch (const Error& error) {
    for (const auto& [function, place, times] : error.stack())
      stack +=
          function + " " + place.file + ":" + std::to_string(place.line) + " x" + std::to_string(times) + ";";
  }
  CHECK(stack == "down s.acc:1 x20;down s.acc:2 x1;");
}

TEST_CASE("bindings, host functions and handles outlast the collection of old sources") {
  Engine engine = engine_on_any_host();
  define_structs(engine);
  std::vector<Vec> points(6, {1, 2});
  double scale = 2;
  engine.bind("points", points, {2, 3});
  engine.bind("scale", scale);
  engine.define("twice", [](double x) { return 2 * x; });
  engine.eval("double f(void) { return twice(scale * points[1][2].y) + sizeof points; }");
  const auto f = engine.function<double()>("f");
  for (int round = 0; round < 4; ++round) {
    engine.eval(std::string(100'000, ' ') + "double g(void) { return f(); }");
    CHECK(f() == 56);
  }
  engine.bind("points", std::span(points).first(3), {1, 3});
  CHECK(failure(f) == "bounds");
}

TEST_CASE("exit ends a call, and not the process") {
  Engine engine = engine_on_any_host();
  engine.eval("int quit(int status) { if (status) exit(status); return 7; }");
  const auto quit = engine.function<int(int)>("quit");
  CHECK_THROWS_WITH(quit(3), ContainsSubstring("exit(3)"));
  CHECK(quit(0) == 7);
}

TEST_CASE("a span is lent for one call, with its bounds") {
  Engine engine = engine_on_any_device();
  engine.eval(R"(
    float* kept;
    void twice(const float* from, float* to, int n) {
      kept = to;
      #pragma acc parallel loop
      for (int i = 0; i < n; i++) to[i] = 2 * from[i];
    }
    void stay(float* x) {
      #pragma acc enter data copyin(x[0:3])
    }
    float peek(void) { return *kept; })");
  const auto twice = engine.function<void(std::span<const float>, std::span<float>, int)>("twice");
  std::vector<float> x{1, 2, 3};
  std::vector<float> y(3);
  engine.function<void(std::span<float>)>("stay")(y);
  twice(x, y, 3);
  twice(y, y, 3);
  CHECK(y == std::vector<float>{4, 8, 12});
  CHECK(failure([&] { twice(x, y, 4); }) == "bounds");
  CHECK(failure([&] { twice({}, {}, 1); }) != "none");
  CHECK(failure([&] { twice(std::span(x).first(2), std::span(x).last(2), 2); }) == "usage");
  twice(x, y, 3);
  CHECK(failure(engine.function<float()>("peek")) == "bounds");
}

TEST_CASE("text, structs, references and pointers pass") {
  Engine engine = engine_on_any_host();
  define_structs(engine);
  std::vector<int> bound{5, 6};
  engine.bind("bound", bound);
  engine.eval(R"(
    const char* tail(const char* text) { return text ? text + 1 : "null"; }
    const char* endless(void) { static char text[2] = "ab"; return text; }
    Vec flip(Vec v) { return (Vec){v.y, v.x}; }
    void mark(Body* body, int* count) { body->marks[2] = body->tag; ++*count; }
    int at(int* p, int i) { return p[i]; })");
  CHECK(engine.function<std::string(std::string_view)>("tail")(std::string_view("hello", 3)) == "el");
  CHECK(engine.function<std::string(const char*)>("tail")(nullptr) == "null");
  CHECK(failure(engine.function<std::string()>("endless")) == "bounds");
  CHECK(engine.function<Vec(const Vec&)>("flip")({1, 2}).x == 2);

  Body body{.tag = 9, .hidden = 1};
  int count = 0;
  engine.function<void(Body&, int&)>("mark")(body, count);
  CHECK((body.marks[2] == 9 && body.hidden == 1 && count == 1));

  const auto at = engine.function<int(int*, int)>("at");
  CHECK(at(&bound[1], -1) == 5);
  CHECK(failure([&] { at(&bound[1], 1); }) == "bounds");
  CHECK(failure([&] { at(&count, 0); }) == "usage");
}

TEST_CASE("variables are read and written, and no integer changes on the way") {
  Engine engine = engine_on_any_host();
  define_structs(engine);
  engine.set("steps", 10);
  engine.set("title", "first");
  engine.eval(R"(
    float dt = 0.5; const int limit = 300; Vec origin = {1, 2}; char name[4]; int grid[2][2] = {1, 2, 3, 4};
    double length(void) { return steps * dt + strlen(title) + strlen(name) + origin.y + grid[1][1]; })");
  const auto length = engine.function<double()>("length");
  CHECK(length() == 16);
  engine.set("steps", std::size_t{100});
  engine.set("dt", 2);
  engine.set("title", std::string("second"));
  engine.set("name", "abc");
  engine.set("origin", Vec{0, 0});
  engine.get<std::span<int>>("grid")[3] = 0;
  CHECK(length() == 209);
  CHECK(engine.get<double>("steps") == 100);
  CHECK(engine.get<std::string>("title") == "second");
  CHECK(engine.get<std::array<std::array<int, 2>, 2>>("grid")[1][0] == 3);
  CHECK((engine.contains("dt") && engine.contains("length") && !engine.contains("other")));

  CHECK(failure([&] { engine.set("steps", 0.5); }) == "type");
  CHECK(failure([&] { engine.set("steps", 1L << 31); }) == "type");
  CHECK(failure([&] { engine.set("limit", 1); }) == "read-only");
  CHECK(failure([&] { engine.set("name", "abcd"); }) == "bounds");
  CHECK(failure([&] { engine.set("origin", 1); }) == "type");
  CHECK(failure_to_get<unsigned char>(engine, "limit") == "type");
  CHECK(failure_to_get<std::span<float>>(engine, "grid") == "type");
  CHECK(failure_to_get<int>(engine, "other") == "undeclared");
  CHECK(length() == 209);
}

TEST_CASE("a bound vector is the script's array, and can be bound again when it has grown") {
  Engine engine = engine_on_any_device();
  std::vector<float> x{1, 2, 3};
  engine.bind("x", std::span(x));
  engine.eval(sum_of_x);
  engine.eval("extern float x[]; long count(void) { return sizeof x / sizeof *x; }");
  const auto sum = engine.function<double(int)>("sum");
  CHECK(sum(3) == 6);
  CHECK(failure([&] { sum(4); }) == "bounds");
  x.resize(1000, 1);
  engine.bind("x", x);
  CHECK(engine.function<long()>("count")() == 1000);
  CHECK(sum(1000) == 1003);
  x.clear();
  engine.bind("x", x);
  CHECK(sum(0) == 0);
  CHECK(failure([&] { sum(1); }) != "none");
}

TEST_CASE("what is const stays so, even through a cast") {
  Engine engine = engine_on_any_device();
  const std::vector<int> x{1, 2};
  const int k = 5;
  engine.bind("x", x);
  engine.bind("k", k);
  engine.eval(sum_of_x);
  CHECK(engine.function<double(int)>("sum")(2) == 3);
  CHECK(failure([&] { engine.eval("x[0] = 0;"); }) == "type");
  CHECK(failure([&] { engine.eval("*(int*)x = 0;"); }) == "read-only");
  CHECK(failure([&] { engine.eval("*(int*)&k = 0;"); }) == "read-only");
  failure([&] { engine.eval("int* p = (int*)x;\n#pragma acc serial copy(p[0:2])\n*p = 0;"); });
  CHECK(x[0] == 1);
}

TEST_CASE("arrays have ranks") {
  Engine engine = engine_on_any_device();
  std::vector<int> matrix(6);
  std::vector<int> cube(24);
  int fixed[2][3] = {};
  engine.bind("matrix", matrix, {2, 3});
  engine.bind("cube", cube, {2, 3, 4});
  engine.bind("fixed", fixed);
  engine.eval(R"(
    #pragma acc parallel loop collapse(2) copyout(matrix)
    for (int i = 0; i < 2; i++)
      for (int j = 0; j < 3; j++) {
        matrix[i][j] = fixed[i][j] = 10 * i + j;
        for (int k = 0; k < 4; k++) cube[i][j][k] = 100 * i + 10 * j + k;
      })");
  CHECK(matrix == std::vector{0, 1, 2, 10, 11, 12});
  CHECK((cube[23] == 123 && cube[6] == 12 && fixed[1][2] == 12));
  engine.eval("int corner(void) { return matrix[1][0]; }");
  engine.bind("matrix", matrix, {3, 2});
  CHECK(engine.function<int()>("corner")() == 2);
  CHECK(failure([&] { engine.bind("matrix", matrix, {4, 2}); }) == "usage");
}

TEST_CASE("numbers and structs are bound by reference") {
  Engine engine = engine_on(GENERATE(Device::interp, Device::cpu, Device::gpu), Host::native);
  define_structs(engine);
  std::vector<Body> bodies(2, {.hidden = 7});
  Vec wind{1, 2};
  Vec gale{10, 20};
  int steps = 0;
  engine.bind("bodies", bodies);
  engine.bind("wind", wind);
  engine.bind("steps", steps);
  engine.eval(R"(void blow(void) {
    #pragma acc parallel loop
    for (int i = 0; i < 2; i++) bodies[i].at.y += wind.y;
    steps++;
  })");
  const auto blow = engine.function<void()>("blow");
  blow();
  wind.y = 3;
  blow();
  engine.bind("wind", gale);
  blow();
  engine.unbind("steps");
  blow();
  CHECK((bodies[1].at.y == 45 && bodies[1].hidden == 7));
  CHECK(steps == 3);
  CHECK(engine.get<int>("steps") == 4);
}

TEST_CASE("data stays on the device between calls, through a reload and a swap, until it is unbound") {
  Engine engine = engine_on(GENERATE(Device::interp, Device::gpu));
  std::vector<int> a(4, 1);
  std::vector<int> b(4, 10);
  engine.bind("x", a);
  engine.bind("y", b);
  engine.eval("#pragma acc enter data copyin(x, y)\n");
  engine.eval(sum_of_x);
  const auto sum = engine.function<double(int)>("sum");
  a[0] = b[0] = 100;
  engine.eval(sum_of_x);
  CHECK(sum(4) == 4);
  engine.bind("x", b);
  CHECK(failure([&] { sum(4); }) == "usage");
  engine.bind("y", a);
  CHECK(sum(4) == 40);

  engine.unbind("x");
  CHECK(failure([&] { sum(1); }) == "use-after-free");
  CHECK(failure([&] { engine.eval("x[0] = 1;"); }) == "use-after-free");
  CHECK(failure([&] { engine.unbind("x"); }) == "usage");
  engine.bind("x", b);
  CHECK(sum(4) == 130);
}

TEST_CASE("async work may outlast a call") {
  Engine engine = engine_on(Device::gpu);
  std::vector<int> x(4);
  engine.bind("x", x);
  engine.eval(R"(void fill(int n) {
    #pragma acc parallel loop copyout(x) async
    for (int i = 0; i < n; i++) x[i] = i;
  })");
  const auto fill = engine.function<void(int)>("fill");
  fill(4);
  engine.wait();
  CHECK(x[3] == 3);
  CHECK(failure([&] { fill(5), engine.wait(); }) == "bounds");
}

TEST_CASE("a name has one owner") {
  Engine engine = engine_on(Device::interp);
  std::vector<int> x(1);
  engine.bind("x", x);
  engine.define("hook", [] {});
  engine.eval("int own[1];\n#define MACRO 1\n");
  CHECK(failure([&] { engine.eval("int x[5];"); }) == "link");
  CHECK(failure([&] { engine.eval("void hook(void) {}"); }) == "link");
  CHECK(failure([&] { engine.bind("own", x); }) == "link");
  CHECK(failure([&] { engine.bind("hook", x); }) == "link");
  CHECK(failure([&] { engine.define("x", [] {}); }) == "link");
  CHECK(failure([&] { engine.bind("y", engine.get<std::span<int>>("own")); }) == "usage");
  for (const char* name : {"", "1x", "a; int b", "while", "const", "MACRO"}) {
    CAPTURE(name);
    CHECK(failure([&] { engine.bind(name, x); }) != "none");
  }
  std::vector<Vec> points(1);
  CHECK_THROWS_WITH(engine.bind("points", points), ContainsSubstring("define_struct"));
  CHECK(engine.eval("int f(void) { int x = 2; return x; } exit(f() + x[0]);") == 2);
}

TEST_CASE("a script's macros do not change what the host declares") {
  Engine engine = engine_on(Device::interp);
  engine.eval("#define float double\n#define alias own\nint own = 5;");
  engine.define("twice", [](float value) { return 2 * value; });
  CHECK(engine.eval("exit(twice(1.5) + sizeof(float));") == 11);
  CHECK(failure([&] { engine.define("alias", [] {}); }) == "usage");
  CHECK(failure([&] { engine.set("alias", 0.5); }) == "usage");
  CHECK(engine.get<int>("own") == 5);
}

TEST_CASE("a callback may drop the handle that is being called") {
  Engine engine = engine_on_any_host();
  accsh::Function<int()> call;
  accsh::Function<void()> other;
  engine.define("drop", [&] {
    call = {};
    other = engine.function<void()>("nothing");  // It would take the memory of a handle that was freed.
  });
  engine.eval("void nothing(void) {} int leave(void) { drop(); exit(3); }");
  call = engine.function<int()>("leave");
  CHECK_THROWS_WITH(call(), ContainsSubstring("'leave' did not return"));
}

TEST_CASE("kernels use the host's device memory in place") {
  const DeviceBuffer buffer(100);
  const DeviceBuffer other(8);
  Engine engine = engine_on(Device::gpu);
  std::size_t seen = 0;
  engine.bind("x", buffer.span());
  engine.define("look", [&](DeviceSpan<const float> span) { seen = span.size; });
  engine.eval(sum_of_x);
  engine.eval(R"(void clear(float* p, int n) {
    #pragma acc parallel loop present(p[0:n])
    for (int i = 0; i < n; i++) p[i] = 0;
    look(p + 1);
  })");
  const auto sum = engine.function<double(int)>("sum");
  const auto clear = engine.function<void(DeviceSpan<float>, int)>("clear");
  clear({buffer.span().data + 90, 10}, 10);
  CHECK(sum(100) == 90);
  clear(other.span(), 8);
  CHECK((other.span().data[7] == 0 && seen == 7));
  CHECK(failure([&] { sum(101); }) == "bounds");
  CHECK(failure([&] { engine.eval("x[0] = 1;"); }) == "bounds");
  CHECK(failure([&] { engine.eval("acc_free(x);"); }) == "bad-free");

  std::vector<float> on_host(4);
  CHECK(failure([&] { engine.bind("y", DeviceSpan{on_host.data(), 4}); }) == "usage");
  CHECK(failure([&] { engine_on(Device::cpu).bind("x", buffer.span()); }) == "no-device");
  engine.unbind("x");
  CHECK(failure([&] { sum(1); }) == "use-after-free");
}

TEST_CASE("scripts call the host's functions") {
  Engine engine = engine_on_any_host();
  define_structs(engine);
  std::string log;
  engine.define("note", [&](const std::string& text, float x, char c, bool b) {
    log += text + std::to_string(static_cast<int>(x)) + c + (b ? "+" : "-");
  });
  engine.define("greet", [](std::string_view name) { return std::string(name) + "!"; });
  engine.define("flip", [](Vec v) { return Vec{v.y, v.x}; });
  engine.define("total", [](std::span<const int> x) { return std::accumulate(x.begin(), x.end(), 0L); });
  engine.define("bump", [step = std::make_unique<int>(2)](int& x) mutable { x += (*step)++; });
  CHECK(engine.eval(R"(
    int a[3] = {1, 2, 3};
    void (*pointer)(int*) = bump;
    note(greet("hi"), flip((Vec){1, 2}).x, 'c', 5);
    bump(a + 2), pointer(a + 2);
    exit(total(a + 1) + total(0) + total(a + 3));)") == 10);
  CHECK(log == "hi!2c+");
  engine.define("total", [](std::span<const int>) { return 1L; });
  CHECK(engine.eval("exit(total(a));") == 1);

  CHECK(failure([&] { engine.eval("bump(a + 3);"); }) == "bounds");
  CHECK(failure([&] { engine.eval("greet(0);"); }) == "null");
  CHECK(failure([&] { engine.eval("__host_function(0, 0, 1);"); }) == "bad-call");
  CHECK_THROWS_WITH(engine.eval("\n#pragma acc serial\nbump(a);", "k.acc"),
                    ContainsSubstring("k.acc:3:1: error: 'bump' cannot be called in a compute region"));
}

TEST_CASE("a host function's exception reaches the caller, and leaves no region open") {
  Engine engine = engine_on_any_device();
  engine.define("raise", [] { throw std::range_error("no"); });
  engine.eval(R"(int a[4];
    void run(void) {
      #pragma acc data copy(a)
      #pragma omp parallel num_threads(2)
      raise();
    })");
  CHECK_THROWS_AS(engine.function<void()>("run")(), std::range_error);
  CHECK(engine.eval("#pragma acc serial\na[0] = 5;\nexit(a[0]);") == 5);
}

TEST_CASE("a host function may call back into the script, but not change it") {
  Engine engine = engine_on_any_host();
  accsh::Function<int(int)> factorial;
  engine.define("recurse", [&](int n) { return factorial(n); });
  engine.define("attempt",
                [&] { return failure([&] { factorial(-1); }) + failure([&] { engine.eval(";"); }); });
  engine.eval(R"(
    int factorial(int n) { int own[1] = {n}; return n == 0 ? 1 : recurse(own[n < 0] - 1) * own[0]; }
    const char* survive(void) { char text[2] = "x"; const char* kinds = attempt(); return *text ? kinds : ""; }
    int in_team(void) {
      int sum = 0;
      #pragma omp parallel num_threads(3) reduction(+:sum)
      for (int i = 0; i < 100; i++) sum += recurse(3);
      return sum;
    })");
  factorial = engine.function<int(int)>("factorial");
  CHECK(factorial(5) == 120);
  CHECK(engine.function<std::string()>("survive")() == "boundsusage");
  CHECK(engine.function<int()>("in_team")() == 1800);
  CHECK(failure([&] { factorial(1'000'000); }) == "stack-overflow");
}

TEST_CASE("the host and the script each keep their rounding mode and flags") {
  Engine engine = engine_on(Device::interp);
  engine.eval(R"(
    int upward(void) { int was = fegetround() == FE_UPWARD; fesetround(FE_UPWARD); return was; }
    int swap_flags(void) { int had = fetestexcept(FE_ALL_EXCEPT); feraiseexcept(FE_UNDERFLOW); return had; })");
  const auto upward = engine.function<int()>("upward");
  const auto swap_flags = engine.function<int()>("swap_flags");
  CHECK(upward() == 0);
  CHECK(std::fegetround() == FE_TONEAREST);
  CHECK(upward() == 1);
  std::feclearexcept(FE_ALL_EXCEPT);
  std::feraiseexcept(FE_OVERFLOW);
  CHECK((swap_flags() & FE_OVERFLOW) == 0);
  CHECK(std::fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) == FE_OVERFLOW);
  CHECK((swap_flags() & FE_UNDERFLOW) != 0);
}

TEST_CASE("each permission opens one way out of the sandbox") {
  const auto ways_out = [](accsh::Permissions allow) {
    return Engine({.device = Device::interp, .allow = allow})
        .eval(R"(exit(!!fopen("/dev/null", "r") + 2 * !!getenv("PATH") + 4 * !system("true"));)");
  };
  CHECK(ways_out({}) == 0);
  CHECK(ways_out({.files = true}) == 1);
  CHECK(ways_out({.environment = true}) == 2);
  CHECK(ways_out({.processes = true}) == 4);
}

TEST_CASE("the sandbox closes folders, commands and threads") {
  const auto ways_out = [](accsh::Permissions allow) {
    return Engine({.device = Device::interp, .allow = allow}).eval(R"(
      void *work(void *unused) { return NULL; }
      glob_t paths;
      pthread_t id;
      FILE *command = popen("true", "r");
      exit(!!opendir("/") + 2 * !glob("/*", 0, NULL, &paths) + 4 * (command && !pclose(command)) +
           8 * !pthread_create(&id, NULL, work, NULL));)");
  };
  CHECK(ways_out({}) == 0);
  CHECK(ways_out({.files = true}) == 3);
  CHECK(ways_out({.processes = true}) == 12);
}

TEST_CASE("a script's threads end with the run that started them") {
  Engine engine({.device = Device::interp, .sandboxed = false});
  engine.eval(R"(volatile long turns;
    sem_t never;
    pthread_t id;
    void *spin(void *unused) { for (;;) turns++; }
    void *sleeper(void *unused) { sem_wait(&never); return NULL; }
    void *faulty(void *nothing) { return *(void **)nothing; }
    pthread_create(&id, NULL, sleeper, NULL);
    pthread_create(&id, NULL, spin, NULL);
    while (turns == 0) {})");
  CHECK(engine.eval("long seen = turns; usleep(20000); exit(turns != seen);") == 0);
  CHECK_THROWS_WITH(engine.eval("pthread_create(&id, NULL, faulty, NULL); pthread_join(id, NULL);"),
                    ContainsSubstring("[null]"));
  CHECK(engine.eval("exit(7);") == 7);
}

TEST_CASE("the sandbox refuses MPI") {
  Engine engine({.device = Device::interp});
  CHECK(failure([&] { engine.eval("#include <mpi.h>\nMPI_Init(0, 0);"); }) == "usage");
}

TEST_CASE("standard error has a callback, and a callback for output cannot use the engine") {
  std::string text;
  Engine engine({.device = Device::interp,
                 .on_output = [&](std::string_view) { engine.wait(); },
                 .on_error_output = [&](std::string_view more) { text += more; }});
  engine.eval(R"(fprintf(stderr, "%d", 1); fputc('2', stderr); write(2, "3", 1);)");
  CHECK(text == "123");
  CHECK(failure([&] { engine.eval("puts(\"\");"); }) == "usage");
}

TEST_CASE("engines compile and launch side by side") {
  const Device device = GENERATE(Device::cpu, Device::gpu);
  std::array<double, 3> sums{};
  std::vector<std::jthread> threads;
  threads.reserve(sums.size());
  for (std::size_t index = 0; index < sums.size(); ++index) {
    threads.emplace_back([&, index] {
      const std::vector<std::size_t> x(100, index);
      Engine engine = engine_on(device);
      engine.bind("x", x);
      engine.eval(sum_of_x);
      for (int round = 0; round < 10; ++round) sums[index] += engine.function<double(int)>("sum")(100);
    });
  }
  threads.clear();
  CHECK(sums == std::array<double, 3>{0, 1000, 2000});
}
