#include "interp/machine.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <thread>

#include "interp/compiler.hpp"
#include "ir/build.hpp"
#include "runtime/runtime.hpp"
#include "tests/catch.hpp"

using namespace accsh;
using namespace accsh::ir;
using runtime::Value;

namespace {

constexpr std::array integer_types{Scalar::i8,  Scalar::u8,  Scalar::i16, Scalar::u16,
                                   Scalar::i32, Scalar::u32, Scalar::i64, Scalar::u64};
constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
constexpr std::array<std::int64_t, 10> edge_values{
    0, 1, -1, 7, -128, 255, 33, -2147483648, 0x1234'5678'9ABC, least};

/// A program that is built by hand, and a machine that runs it.
struct Fixture : runtime::Functions {
  Fixture() { runtime.functions = this; }

  [[nodiscard]] const Signature* signature(std::uint32_t index) const override {
    return index < program.functions.size() ? &program.functions[index]->signature : nullptr;
  }
  void call(runtime::Thread& caller, std::uint32_t index, const Value* arguments, Value& result) override {
    ++outside_calls;
    machine.call(caller, *program.functions[index], arguments, result);
  }

  Variable* local(Scalar type) { return program.arena.temporary(type); }
  const Site* site(std::uint32_t line) { return program.arena.add(Site{{1, line, 1}, "x"}); }

  Function* define(Scalar result, const std::vector<Variable*>& parameters, Block body) {
    Function function{
        .signature = {result}, .is_defined = true, .parameters = parameters, .body = std::move(body)};
    function.index = static_cast<std::uint32_t>(program.functions.size());
    for (const Variable* parameter : parameters) function.signature.parameters.push_back(parameter->scalar);
    return program.functions.emplace_back(program.arena.add(std::move(function)));
  }

  Value run(const Function* function, const std::vector<Value>& arguments = {}) {
    Value result{};
    machine.call(thread, *function, arguments.data(), result);
    return result;
  }

  Kind fault_of(const Function* function, const std::vector<Value>& arguments = {}) {
    try {
      run(function, arguments);
    } catch (const Fault& fault) {
      return fault.diagnostic.kind;
    }
    return Kind::usage;
  }

  std::string bytecode_of(const Function* function) {
    interp::Code code(*function);
    interp::compile(code, {runtime});
    frame_bytes = code.frame_bytes;
    return to_string(code);
  }

  /// `n + (n - 1) + ... + 0`, by recursion.
  Function* define_triangle() {
    Variable* n = local(Scalar::i64);
    Variable* rest = local(Scalar::i64);
    Function* function = define(Scalar::i64, {n}, {});
    const Call recurse{rest,   function, nullptr, {}, Scalar::i64, {binary(Op::subtract, read(n), i64(1))},
                       site(3)};
    function->body = {If{read(n), {recurse, Return{binary(Op::add, read(n), read(rest))}}, {}}};
    return function;
  }

  Program program;
  runtime::Runtime runtime{{.device = runtime::DeviceChoice::interp}};
  runtime::Thread thread{runtime};
  interp::Machine machine{program, *this};
  int outside_calls = 0;
  std::int32_t frame_bytes = 0;
};

}  // namespace

TEST_CASE_METHOD(Fixture, "integer operators agree with constant folding, as values and as branches") {
  for (const Scalar type : integer_types) {
    for (int code = static_cast<int>(Op::add); code <= static_cast<int>(Op::less_equal); ++code) {
      const auto op = static_cast<Op>(code);
      Variable* a = local(type);
      Variable* b = local(type);
      for (const std::int64_t x : edge_values) {
        for (const std::int64_t y : edge_values) {
          const Expr left = integer(type, x);
          const Expr right = integer(type, y);
          const std::optional<std::int64_t> expected = constant_of(binary(op, left, right));
          if (!expected) continue;
          CAPTURE(spelling(type), code, x, y);
          for (const Expr& expr : {binary(op, read(a), read(b), site(1)), binary(op, read(a), right, site(1)),
                                   binary(op, left, read(b), site(1))}) {
            const std::vector<Value> arguments{{left->integer()}, {right->integer()}};
            REQUIRE(run(define(expr->type, {a, b}, {Return{expr}}), arguments).integer == *expected);
            const Function* test = define(Scalar::i32, {a, b}, {If{expr, {Return{i32(1)}}, {}}});
            REQUIRE(run(test, arguments).integer == (*expected != 0 ? 1 : 0));
          }
        }
      }
    }
  }
}

TEST_CASE_METHOD(Fixture, "a float out of an integer's range converts as on x86") {
  Variable* x = local(Scalar::f64);
  const auto converted = [&](Scalar type, double value) {
    return run(define(type, {x}, {Return{convert(type, read(x))}}), {{.f64 = value}}).integer;
  };
  CHECK(converted(Scalar::i32, -2.9) == -2);
  CHECK(converted(Scalar::i32, 3e9) == -2147483648);
  CHECK(converted(Scalar::u32, -1) == 4294967295);
  CHECK(converted(Scalar::u8, 300) == 44);
  CHECK(converted(Scalar::i64, std::nan("")) == least);
  CHECK(converted(Scalar::u64, 0x1.8p63) == least / 2);
}

TEST_CASE_METHOD(Fixture, "a checked sum of an array is three instructions a turn") {
  Variable* a = local(Scalar::ptr);
  Variable* n = local(Scalar::i32);
  Variable* sum = local(Scalar::f64);
  Variable* i = local(Scalar::i32);
  const Expr element = offset(read(a), binary(Op::multiply, convert(Scalar::i64, read(i)), i64(8)));
  const Loop loop{.init = {Assign{i, i32(0)}},
                  .condition = binary(Op::less, read(i), read(n)),
                  .body = {Assign{sum, binary(Op::add, read(sum), load(Scalar::f64, element, {site(1)}))}},
                  .step = {Assign{i, binary(Op::add, read(i), i32(1))}}};
  CHECK(bytecode_of(define(Scalar::f64, {a, n}, {loop, Return{read(sum)}})) ==
        "1 clear r3 1\n"
        "2 constant r4 0\n"
        "3 constants r5 1\n"
        "4 if_not_less.i64 ->8 r4 r2\n"
        "5 load_indexed.i64 r9 r0 r4 8 0\n"
        "6 add.f64 r3 r3 r9\n"
        "7 loop_less.i32 ->5 r4 r5 r2\n"
        "8 return_value.i64 r3\n"
        "9 constant r5 0\n"
        "10 return_value.i64 r5\n");
}

TEST_CASE_METHOD(Fixture, "a long function reuses the registers of its temporaries") {
  constexpr int statements = 100'000;
  Variable* last = local(Scalar::i64);
  Block body{Assign{last, i64(0)}};
  for (int i = 0; i < statements; ++i) {
    Variable* next = local(Scalar::i64);
    body.emplace_back(Assign{next, binary(Op::add, read(last), i64(1))});
    last = next;
  }
  body.emplace_back(Return{read(last)});
  const Function* function = define(Scalar::i64, {}, std::move(body));
  CHECK(run(function).integer == statements);
  bytecode_of(function);
  CHECK(frame_bytes <= 32);
}

TEST_CASE_METHOD(Fixture, "a jump past the setting of a pointer finds it null, whatever was in the frame") {
  Variable* junk = local(Scalar::c64);
  Variable* p = local(Scalar::ptr);
  const Expr ones = floating(Scalar::f64, 1);
  const Function* function =
      define(Scalar::i32, {},
             {Assign{junk, complex(ones, ones)}, Goto{0}, Assign{p, number(Scalar::ptr, 8)}, Label{0},
              Return{load(Scalar::i32, read(p), {site(1)})}});
  CHECK(fault_of(function) == Kind::null);
}

TEST_CASE_METHOD(Fixture, "a switch finds dense, sparse and unsigned cases") {
  Variable* x = local(Scalar::u64);
  Switch choice{read(x), {{1, 1, 1}, {2, 4, 2}, {6, 6, 3}, {1000, 9000, 4}, {-(least + 1), least + 1, 5}}, 0};
  Block body{choice};
  for (std::uint32_t label = 0; label <= 5; ++label)
    body.insert(body.end(), {Label{label}, Return{i32(label)}});
  const Function* function = define(Scalar::i32, {x}, body);
  const std::vector<std::pair<std::int64_t, int>> expected{
      {0, 0}, {1, 1}, {4, 2}, {5, 0}, {6, 3}, {999, 0}, {9000, 4}, {-(least + 1), 5}, {least, 5}, {-1, 0}};
  for (const auto& [value, label] : expected) CHECK(run(function, {{value}}).integer == label);
}

TEST_CASE_METHOD(Fixture, "recursion is deep, and ends in a fault that lists the calls") {
  const Function* triangle = define_triangle();
  CHECK(run(triangle, {{1'000'000}}).integer == 500'000'500'000);
  CHECK(fault_of(triangle, {{-1}}) == Kind::stack_overflow);
  REQUIRE(!thread.unwound_calls.empty());
  CHECK(thread.unwound_calls.front()->where.line == 3);
  CHECK(run(triangle, {{3}}).integer == 6);
}

TEST_CASE_METHOD(Fixture, "code outside the machine may call back into it, until the native stack is full") {
  Function* triangle = define_triangle();
  triangle->is_defined = false;  // So bytecode calls it through `runtime::Functions`.
  CHECK(run(triangle, {{100}}).integer == 5050);
  CHECK(outside_calls == 100);
  CHECK(fault_of(triangle, {{-1}}) == Kind::stack_overflow);
}

TEST_CASE_METHOD(Fixture, "a redefinition takes effect once the code is forgotten") {
  Function* function = define(Scalar::i32, {}, {Return{i32(1)}});
  CHECK(run(function).integer == 1);
  function->body = {Return{i32(2)}};
  machine.forget(*function);
  CHECK(run(function).integer == 2);
}

TEST_CASE_METHOD(Fixture, "gangs on several threads share a kernel's code, and add atomically") {
  constexpr std::int64_t gangs = 4;
  constexpr std::int64_t turns = 20'000;
  Variable* total = program.arena.add(Variable{.scalar = Scalar::ptr, .storage = Storage::argument});
  Variable* old = local(Scalar::i64);
  const Atomic add{read(total), old, binary(Op::add, read(old), query(Query::gang_x)), {site(1)}};
  auto kernel = std::make_shared<LoweredKernel>();
  kernel->entry = define(Scalar::none, {}, {For{local(Scalar::i64), i64(0), i64(turns), i64(1), {add}}});
  const auto run_gang = machine.load(kernel);

  const Value argument{.pointer = thread.locals.allocate(8, 8, nullptr)};
  {
    std::vector<std::jthread> threads;
    for (std::int64_t gang = 1; gang <= gangs; ++gang) {
      threads.emplace_back([&, gang] {
        runtime::Thread worker(runtime);
        worker.gang = {&argument, {gang, 0, 0}};
        run_gang(worker);
      });
    }
  }
  CHECK(*reinterpret_cast<const std::int64_t*>(argument.pointer.address) == turns * gangs * (gangs + 1) / 2);
}
