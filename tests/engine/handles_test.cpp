// What a host can learn of a script and keep of it: prototypes, expressions, handles and callbacks; and
// `check`.
#include <accsh/accsh.hpp>
#include <algorithm>

#include "tests/catch.hpp"
#include "tests/engine/failure.hpp"

namespace {

using accsh::Buffer;
using accsh::Device;
using accsh::Engine;
using accsh::Function;
using accsh::Host;
using accsh::Value;
using Catch::Matchers::ContainsSubstring;

Engine engine_on_any_host() {
  return Engine({.device = Device::interp, .host = GENERATE(Host::interp, Host::native)});
}

using accsh::testing::failure;

struct Mesh {
  int cells = 0;
};

constexpr std::string_view racy = R"(void count(int* bins, int n) {
  #pragma acc parallel loop copy(bins[0:2])
  for (int i = 0; i < n; i++) bins[i % 2]++;
})";

}  // namespace

TEST_CASE("check throws the mistakes of a call once it has ended") {
  Engine engine({.check = true});
  engine.eval(racy);
  const auto count = engine.function<void(std::span<int>, int)>("count");
  std::vector<int> bins(2);
  CHECK(failure([&] { count(bins, 2); }) == "none");
  CHECK(failure([&] { count(bins, 10); }) == "race");
  CHECK(bins == std::vector{6, 6});
  CHECK(failure([&] { engine.eval("int* p = malloc(4); if (*p) puts(\"\");"); }) == "uninitialized");
  CHECK(engine.eval("exit(3);") == 3);
}

TEST_CASE("check tells the mistakes that came before a fault") {
  std::vector<std::string> kinds;
  Engine engine(
      {.on_message = [&](const accsh::Message& message) { kinds.push_back(message.kind); }, .check = true});
  engine.eval(racy);
  CHECK(failure([&] { engine.eval("int b[2] = {0}; count(b, 9); int i = 2; b[i] = 0;"); }) == "bounds");
  CHECK(std::ranges::count(kinds, "race") == 1);
}

TEST_CASE("check takes what the host has written for set") {
  Engine engine({.check = true});
  std::vector<int> bound{1, 2};
  engine.bind("bound", bound);
  engine.define("fill", [](std::span<int> values) { std::ranges::fill(values, 20); });
  CHECK(engine.eval("int* p = malloc(8); fill(p); exit(p[1] + bound[1]);") == 22);
}

TEST_CASE("check refuses options that would blind it") {
  CHECK(failure([] { Engine({.device = Device::cpu, .check = true}); }) == "usage");
  CHECK(failure([] { Engine({.host = Host::native, .check = true}); }) == "usage");
  CHECK(failure([] { Engine({.checks = false, .check = true}); }) == "usage");
}

TEST_CASE("the host lists the script's functions, and none of its own or the library's") {
  Engine engine({.device = Device::interp});
  engine.define("own", [] {});
  engine.eval(R"(struct P { int x; };
    struct P make(int x, double grid[][3], int (*f)(int)) { return (struct P){strlen("a")}; }
    static char* any(const char* format, ...) { return 0; }
    int declared(void);)",
              "a.acc");
  const std::vector<accsh::Prototype> functions = engine.functions();
  REQUIRE(functions.size() == 2);
  CHECK((functions[0].text == "char *any(const char *format, ...)" && functions[0].is_variadic));
  CHECK(functions[1].text == "struct P make(int x, double (*grid)[3], int (*f)(int))");
  CHECK((functions[1].result == "struct P" && functions[1].parameters[1].name == "grid" &&
         functions[1].parameters[1].type == "double (*)[3]"));
  CHECK((functions[1].place.file == "a.acc" && functions[1].place.line == 2));
}

TEST_CASE("an expression is evaluated once, as any type that a variable can be read as") {
  Engine engine = engine_on_any_host();
  engine.eval("int calls, a[4] = {1, 2, 3, 4}; int next(void) { return ++calls; }");
  CHECK(engine.evaluate<double>("next() / 4.0 // a comment") == 0.25);
  CHECK(engine.get<int>("calls") == 1);
  CHECK(engine.evaluate<std::span<int>>("a + 1").size() == 3);
  CHECK(engine.evaluate<std::string>("\"text\" + 1") == "ext");
  CHECK(engine.evaluate<Function<int()>>("next")() == 2);
  CHECK(std::get<std::int64_t>(engine.evaluate("-a[3]")) == -4);
  CHECK(std::get<std::uint64_t>(engine.evaluate("-1UL")) == UINT64_MAX);
  CHECK(!engine.contains("__value"));

  CHECK(failure([&] { std::ignore = engine.evaluate<int>("0.5"); }) == "type");
  CHECK(failure([&] { std::ignore = engine.evaluate<int>("a[calls + 9]"); }) == "bounds");
  CHECK(failure([&] { std::ignore = engine.evaluate<int>("exit(0), 1"); }) == "exit");
  CHECK(failure([&] { std::ignore = engine.evaluate("1 +"); }) == "syntax");
  CHECK(failure([&] { engine.eval("__host_function(-1, a);"); }) == "bad-call");
}

TEST_CASE("a handle comes back as the object that it was") {
  Engine engine = engine_on_any_host();
  engine.define_handle<Mesh>("Mesh");
  engine.define("make", [](int cells) { return std::make_shared<Mesh>(Mesh{cells}); });
  engine.define("cells", [](const std::shared_ptr<Mesh>& mesh) { return mesh ? mesh->cells : -1; });
  const auto mine = std::make_shared<Mesh>(Mesh{5});
  engine.set("given", mine);
  engine.eval("Mesh* made = make(7); Mesh* other(Mesh* m) { return m == given ? made : given; }");
  const auto other = engine.function<std::shared_ptr<Mesh>(const std::shared_ptr<Mesh>&)>("other");
  CHECK(other(mine)->cells == 7);
  CHECK(other(nullptr) == mine);
  CHECK(engine.evaluate<int>("cells(made) * cells(0)") == -7);

  CHECK(engine.revoke(mine));
  CHECK((mine.use_count() == 1 && !engine.revoke(mine)));
  CHECK(failure([&] { engine.eval("cells(given);"); }) == "use-after-free");
}

TEST_CASE("a script can neither follow a handle nor make one") {
  Engine engine = engine_on_any_host();
  CHECK(failure([&] { engine.set("early", std::make_shared<Mesh>()); }) == "type");
  engine.define_handle<Mesh>("Mesh");
  engine.define_handle<std::string>("Name");
  engine.set("mesh", std::make_shared<Mesh>());
  engine.set("name", std::make_shared<std::string>());
  engine.define("use", [](const std::shared_ptr<Mesh>&) {});
  CHECK(failure([&] { engine.eval("exit(*(int*)mesh);"); }) != "none");
  for (const char* forgery : {"use((void*)name);", "use(malloc(8));", "use((Mesh*)((long)mesh + 1));"})
    CHECK(failure([&] { engine.eval(forgery); }) == "type");
  CHECK(failure([&] { std::ignore = engine.get<std::shared_ptr<Mesh>>("name"); }) == "type");
}

TEST_CASE("the host calls a function that a script has given it, at once and later") {
  Engine engine = engine_on_any_host();
  Function<double(double)> kept;
  engine.define("apply", [&](const Function<double(double)>& f, double x) {
    kept = f;
    return f ? f(f(x)) : 0;
  });
  engine.eval("double twice(double x) { return 2 * x; } int whole(int x) { return x; }");
  CHECK(engine.evaluate<double>("apply(0, 1)") == 0);
  CHECK(engine.evaluate<double>("apply(sqrt, 16)") == 2);
  CHECK(engine.evaluate<double>("apply(twice, 3)") == 12);
  engine.eval("double twice(double x) { return x + x + 1; }");
  CHECK(kept(1) == 3);

  // The name goes to another function, and there is enough garbage to be collected.
  engine.eval("int twice(void) { return 0; }");
  for (int i = 0; i < 8; ++i) engine.eval("whole(1);" + std::string(100'000, ' '));
  CHECK(kept(1) == 3);

  for (const char* mistake : {"apply((void*)whole, 1);", "apply(malloc(8), 1);"})
    CHECK(failure([&] { engine.eval(mistake); }) == "bad-call");
}

TEST_CASE("a dynamic call checks its arguments against the latest definition") {
  Engine engine = engine_on_any_host();
  engine.eval("float at(const float* x, short i) { return x[i]; }");
  const accsh::DynamicFunction at = engine.function("at");
  const std::vector<float> x{1, 2.5};
  const Buffer buffer{.data = x.data(), .size = x.size(), .element_bytes = sizeof(float)};
  const auto call = [&](const std::vector<Value>& arguments) { return at(arguments); };
  CHECK(std::get<double>(call({buffer, 1})) == 2.5);
  CHECK(failure([&] { call({buffer, 2}); }) == "bounds");
  CHECK_THROWS_WITH(call({buffer, 1 << 20}), ContainsSubstring("'short i', but was given 1048576"));
  CHECK_THROWS_WITH(call({buffer, 1.0}), ContainsSubstring("a real number"));
  CHECK_THROWS_WITH(call({buffer}), ContainsSubstring("takes 2 arguments"));
  engine.eval("void at(float* x, short i) {}");
  CHECK_THROWS_WITH(call({buffer, 1}), ContainsSubstring("read-only"));
  CHECK(failure([&] { std::ignore = engine.function("none"); }) == "undeclared");
}
