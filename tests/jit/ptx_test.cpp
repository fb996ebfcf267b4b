// What PTX comes of small kernels. Whether it computes the right thing is for the scripts to show.
#include "jit/ptx.hpp"

#include "ir/build.hpp"
#include "support/diagnostic.hpp"
#include "tests/catch.hpp"

namespace accsh::jit {
namespace {

using ir::Expr;
using ir::Op;

class Kernel {
 public:
  Kernel() {
    lowered_.name = "test";
    lowered_.variant = {.processor = Processor::gpu, .workers = 2, .lanes = 64};
    lowered_.entry = function("entry");
  }

  ir::Function* function(std::string name) {
    return lowered_.arena.add(ir::Function{.name = std::move(name), .where = site.where, .is_defined = true});
  }

  Expr argument(Scalar type) {
    const auto index = static_cast<std::uint32_t>(lowered_.arguments.size());
    lowered_.arguments.push_back(type);
    return ir::read(
        lowered_.arena.add(ir::Variable{.scalar = type, .storage = ir::Storage::argument, .index = index}));
  }

  ir::Variable* temporary(Scalar type) { return lowered_.arena.temporary(type); }
  ir::Variable* object(ir::Variable variable) { return lowered_.arena.add(std::move(variable)); }

  [[nodiscard]] ir::Access checked(Scalar type) const { return {.site = &site, .align = align_of(type)}; }

  /// `array[lane]`
  static Expr element(Scalar type, const Expr& array) {
    return ir::offset(array, ir::binary(Op::multiply, ir::query(ir::Query::lane), ir::i64(size_of(type))));
  }
  [[nodiscard]] Expr load(Scalar type, const Expr& array) const {
    return ir::load(type, element(type, array), checked(type));
  }
  void store(const Expr& array, const Expr& value) {
    add(ir::Store{element(value->type, array), value, checked(value->type)});
  }

  void add(ir::Stmt stmt) { lowered_.entry->body.push_back(std::move(stmt)); }

  runtime::KernelCode compile(const Options& options = {}, int architecture = 90) {
    runtime::KernelCode code = compile_for_gpu(lowered_, architecture, options);
    ptx_ = code.image;
    UNSCOPED_INFO(ptx_);
    CHECK_FALSE(has("trap"));
    return code;
  }
  [[nodiscard]] bool has(std::string_view text) const { return ptx_.find(text) != std::string::npos; }

  const Site site{{1, 2, 3}, "a"};

 private:
  ir::LoweredKernel lowered_;
  std::string ptx_;
};

TEST_CASE("arguments stay in parameter space, and what they point to is global") {
  Kernel kernel;
  kernel.store(kernel.argument(Scalar::ptr), kernel.load(Scalar::f64, kernel.argument(Scalar::ptr)));

  const runtime::KernelCode code = kernel.compile();
  CHECK(kernel.has("ld.global"));
  CHECK(kernel.has("st.global"));
  CHECK(kernel.has(".reqntid 64, 2, 1"));
  CHECK(kernel.has("exit;"));
  CHECK_FALSE(kernel.has(".local"));
  CHECK(code.sites.size() == 2);
  CHECK_FALSE(code.looks_up_pointers);
  CHECK(code.stack_bytes == 0);
}

TEST_CASE("a loaded pointer is looked up only for a check") {
  Kernel kernel;
  const Expr row = kernel.load(Scalar::ptr, kernel.argument(Scalar::ptr));
  SECTION("it is only copied") {
    kernel.store(kernel.argument(Scalar::ptr), row);
    CHECK_FALSE(kernel.compile().looks_up_pointers);
  }
  SECTION("it is followed") {
    kernel.store(row, ir::i32(1));
    CHECK(kernel.compile().looks_up_pointers);
    CHECK(kernel.has("ld.global.nc"));
    CHECK_FALSE(kernel.compile({.unchecked = true}).looks_up_pointers);
    CHECK_FALSE(kernel.has("exit;"));
  }
}

TEST_CASE("the PTX version is the lowest that serves, and a newer GPU gets the newest known target") {
  Kernel kernel;
  kernel.compile({}, 70);
  CHECK(kernel.has(".version 7.3"));
  kernel.compile({}, 90);
  CHECK(kernel.has(".version 7.8"));
  kernel.compile({}, 95);
  CHECK(kernel.has(".target sm_90"));
  CHECK_THROWS_AS(kernel.compile({}, 61), Fault);
}

TEST_CASE("floating point is exact") {
  Kernel kernel;
  const Expr data = kernel.argument(Scalar::ptr);
  kernel.store(data, ir::binary(Op::divide, kernel.load(Scalar::f32, data), kernel.argument(Scalar::f32)));
  kernel.store(data, ir::binary(Op::divide, kernel.load(Scalar::f64, data), kernel.argument(Scalar::f64)));
  kernel.compile();
  CHECK(kernel.has("div.rn.f32"));
  CHECK(kernel.has("div.rn.f64"));
  CHECK_FALSE(kernel.has(".ftz"));
}

TEST_CASE("a math function comes from the library, or is refused by name") {
  const ir::Builtin sine{"sin", ir::Builtin::Kind::math, {Scalar::f64, {Scalar::f64}}};
  const ir::Builtin unknown{"frobnicate", ir::Builtin::Kind::math, {Scalar::f64, {Scalar::f64}}};
  Kernel kernel;
  kernel.store(kernel.argument(Scalar::ptr), ir::math(&sine, {kernel.argument(Scalar::f64)}));
  kernel.compile();
  CHECK_FALSE(kernel.has(".extern"));

  kernel.store(kernel.argument(Scalar::ptr), ir::math(&unknown, {kernel.argument(Scalar::f64)}));
  CHECK_THROWS_AS(kernel.compile(), Fault);
}

TEST_CASE("an atomic update is one instruction where there is one") {
  Kernel kernel;
  const auto update = [&](Scalar type, Op op) {
    ir::Variable* previous = kernel.temporary(type);
    kernel.add(ir::Atomic{kernel.argument(Scalar::ptr), previous,
                          ir::binary(op, ir::read(previous), kernel.argument(type)), kernel.checked(type)});
  };
  update(Scalar::f64, Op::subtract);
  update(Scalar::f32, Op::add);
  update(Scalar::i64, Op::maximum);
  kernel.compile();
  CHECK_FALSE(kernel.has(".cas."));

  update(Scalar::u8, Op::multiply);
  kernel.compile();
  CHECK(kernel.has(".cas."));
}

TEST_CASE("threads trade values of any type") {
  Kernel kernel;
  for (const Scalar type : {Scalar::i8, Scalar::c64, Scalar::ptr}) {
    ir::Variable* value = kernel.temporary(type);
    const Expr data = kernel.argument(Scalar::ptr);
    kernel.add(ir::Shuffle{value, kernel.load(type, data), 8, 4});
    kernel.add(ir::Barrier{16});
    kernel.add(ir::Broadcast{{value}});
    kernel.store(data, ir::read(value));
  }
  kernel.compile();
  CHECK(kernel.has("shfl.sync.bfly"));
  CHECK(kernel.has("bar.warp.sync"));
  CHECK(kernel.has("ld.shared"));
}

TEST_CASE("output is recorded for the host") {
  const ir::Builtin print{"printf", ir::Builtin::Kind::output, {Scalar::i32, {Scalar::ptr}}};
  Kernel kernel;
  kernel.add(ir::Call{.builtin = &print,
                      .arguments = {kernel.argument(Scalar::ptr), kernel.argument(Scalar::f64)},
                      .site = &kernel.site});
  const runtime::KernelCode code = kernel.compile();
  CHECK(code.records_calls);
  CHECK(code.sites.at(0).types == std::vector{Scalar::ptr, Scalar::f64});
}

TEST_CASE("a stack that the driver cannot measure gets a budget") {
  Kernel kernel;
  SECTION("recursion") {
    ir::Function* endless = kernel.function("endless");
    endless->body.emplace_back(ir::Call{.function = endless, .site = &kernel.site});
    kernel.add(endless->body[0]);
  }
  SECTION("an array of run-time size, whose address is stored and loaded") {
    ir::Variable* array = kernel.object({.align = 8, .is_dynamic = true});
    kernel.add(ir::Declare{array, kernel.argument(Scalar::i64)});
    kernel.store(kernel.argument(Scalar::ptr), ir::address(array));
    kernel.store(kernel.load(Scalar::ptr, kernel.argument(Scalar::ptr)), ir::i32(1));
  }
  CHECK(kernel.compile().stack_bytes > 0);
}

TEST_CASE("that stack has room for the values that wait in each frame") {
  constexpr std::uint64_t count = 1000;
  const auto stack_with = [](std::uint64_t waiting) {
    Kernel kernel;
    ir::Function* endless = kernel.function("endless");
    const ir::Call call{.function = endless, .site = &kernel.site};
    ir::Variable* cell = kernel.object({.size = 8, .align = 8});
    const ir::Access access{.align = 8, .is_checked = false, .is_volatile = true};
    ir::Block& body = endless->body;
    body.emplace_back(ir::Declare{cell});
    std::vector<ir::Variable*> values(waiting);
    for (ir::Variable*& value : values) {
      value = kernel.temporary(Scalar::f64);
      body.emplace_back(ir::Assign{value, ir::load(Scalar::f64, ir::address(cell), access)});
    }
    body.emplace_back(call);
    for (ir::Variable* value : values)
      body.emplace_back(ir::Store{ir::address(cell), ir::read(value), access});
    kernel.add(call);
    return kernel.compile().stack_bytes;
  };
  const std::uint64_t more = stack_with(count) - stack_with(0);
  CHECK(more >= count * sizeof(double));
  CHECK(more < 3 * count * sizeof(double));
}

TEST_CASE("more memory than a GPU has for a thread or a gang is refused") {
  Kernel kernel;
  const ir::Storage storage = GENERATE(ir::Storage::local, ir::Storage::shared);
  kernel.store(kernel.argument(Scalar::ptr),
               ir::address(kernel.object({.storage = storage, .size = 1 << 20})));
  CHECK_THROWS_AS(kernel.compile(), Fault);
}

}  // namespace
}  // namespace accsh::jit
