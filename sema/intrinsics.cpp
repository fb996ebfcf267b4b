#include "sema/intrinsics.hpp"

#include <algorithm>
#include <limits>

#include "ir/build.hpp"
#include "sema/calls.hpp"
#include "sema/conversions.hpp"
#include "sema/declarators.hpp"
#include "sema/emulated_numbers.hpp"
#include "sema/expressions.hpp"
#include "sema/sequencing.hpp"
#include "sema/words.hpp"
#include "support/variadic.hpp"

namespace accsh::sema {
namespace {

using ir::Op;

struct Invocation {
  Context& cx;
  std::string_view name;
  std::span<const grammar::Expr* const> arguments;
  Location where;

  [[nodiscard]] Value value(std::size_t index) const { return lower_value(cx, *arguments[index]); }
  [[nodiscard]] Value value(std::size_t index, const Type* type) const {
    return assigned(cx, value(index), type, grammar::start(*arguments[index]), fmt::format("for '{}'", name));
  }
  void discard_from(std::size_t first) const {
    for (const grammar::Expr* argument : arguments.subspan(first)) lower(cx, *argument, Use::effect);
  }
};

/// The address of a list, and the access to its words.
struct List {
  ir::Expr address;
  ir::Access access;
};

List lower_list(Context& cx, const grammar::Expr& expr) {
  const Value list = lower_value(cx, expr);
  if (!is_pointer(list.type) || !is_pointer(list.type->element)) {
    throw Fault(Kind::type, grammar::start(expr), "'{}' has the type {}, not 'va_list'",
                grammar::spelling(expr), quoted(list.type));
  }
  return {cx.out().spill(list.expr),
          {.site = cx.site(grammar::start(expr), grammar::spelling(expr)), .align = align_of(Scalar::ptr)}};
}

Operand start_list(const Invocation& call) {
  Context& cx = call.cx;
  if (!cx.frame->variadic_arguments) {
    throw Fault(Kind::type, call.where, "'va_start' needs a function whose parameters end in '...'");
  }
  const List list = lower_list(cx, *call.arguments[0]);
  start_va_list(cx.out(), list.address, list.access, ir::read(cx.frame->variadic_arguments));
  return nothing(cx);
}

Operand copy_list(const Invocation& call) {
  const List to = lower_list(call.cx, *call.arguments[0]);
  const List from = lower_list(call.cx, *call.arguments[1]);
  const ir::Expr next = ir::offset(from.address, ir::i64(va_list_layout::next_argument));
  start_va_list(call.cx.out(), to.address, to.access, ir::load(Scalar::ptr, next, from.access));
  return nothing(call.cx);
}

Operand only_effects(const Invocation& call) {
  call.discard_from(0);
  return nothing(call.cx);
}

/// The first argument, and hints about it.
template <Scalar result>
Operand hinted(const Invocation& call) {
  const Value value = call.value(0, call.cx.types.of(result));
  call.discard_from(1);
  return rvalue(value);
}

Operand constant_p(const Invocation& call) {
  const Operand operand = lower_unevaluated(call.cx, *call.arguments[0]);
  const bool is_known = (operand.form == Operand::Form::value && operand.expr && is_constant(operand.expr)) ||
                        std::holds_alternative<grammar::StringLiteral>(call.arguments[0]->node);
  return rvalue(call.cx.types.int_type(), ir::i32(is_known ? 1 : 0));
}

Operand choose_expr(const Invocation& call) {
  const bool is_first = constant_value(call.cx, *call.arguments[0], "the condition") != 0;
  return lower(call.cx, *call.arguments[is_first ? 1 : 2]);
}

Operand stop(const Invocation& call) { return call_library(call.cx, "abort", {}, call.where); }

ir::Expr declare_block(const Invocation& call, const ir::Expr& size) {
  Context& cx = call.cx;
  ir::Variable* block =
      cx.program.arena.add(ir::Variable{.name = "alloca", .where = call.where, .align = largest_alignment});
  lay_out(*block, variable_array_of(cx, cx.types.basic(BasicType::char_), size));
  cx.out().emit(ir::Declare{block, bytes_of(block->type)});
  return ir::address(block);
}

/// An `alloca` that runs once is an array of variable length, which kernels have too. One that may run again
/// must keep its earlier blocks, so the library makes them. An empty array then has the function end them.
Operand allocate(const Invocation& call) {
  Context& cx = call.cx;
  const Type* pointer = cx.types.of(Scalar::ptr);
  const ir::Expr size = lower_integer(cx, *call.arguments[0], "the size");
  if (!cx.frame->exits.in_loop && !cx.frame->jumps.has_labels())
    return rvalue(pointer, declare_block(call, size));

  declare_block(call, ir::i64(0));
  ir::Variable* block = cx.out().temporary(Scalar::ptr);
  cx.out().emit(ir::Call{.result = block,
                         .builtin = cx.library.find("__accsh_alloca"),
                         .returns = Scalar::ptr,
                         .arguments = {size},
                         .site = cx.site(call.where, "alloca")});
  return rvalue(pointer, ir::read(block));
}

template <Scalar type>
Operand infinity(const Invocation& call) {
  return rvalue(call.cx.types.of(type), ir::floating(type, std::numeric_limits<long double>::infinity()));
}

template <Scalar type>
Operand not_a_number(const Invocation& call) {
  return rvalue(call.cx.types.of(type), ir::floating(type, std::numeric_limits<long double>::quiet_NaN()));
}

Operand make_complex(const Invocation& call) {
  const Value real = call.value(0);
  if (!is_float(real.type->scalar)) {
    throw Fault(Kind::type, call.where, "the parts of a complex number cannot have the type {}",
                quoted(real.type));
  }
  return rvalue(call.cx.types.of(complex_of(real.type->scalar)),
                ir::complex(real.expr, call.value(1, real.type).expr));
}

/// An integer of any type as a number of 65 bits, in which all of them are exact.
struct Wide {
  explicit Wide(const ir::Expr& value)
      : low(ir::convert(Scalar::u64, value)),
        is_negative(ir::binary(Op::less, value, ir::number(value->type, 0))) {}

  [[nodiscard]] ir::Expr magnitude() const { return ir::select(is_negative, ir::negate(low), low); }

  ir::Expr low;
  ir::Expr is_negative;
};

ir::Expr equal(const ir::Expr& a, const ir::Expr& b) { return ir::binary(Op::equal, a, b); }

/// Whether `result`, which is right in its low bits, is the whole of `a + b` or `a - b`.
ir::Expr is_exact_sum(Op op, const Wide& a, const Wide& b, const Wide& result) {
  const ir::Expr low = ir::binary(op, a.low, b.low);
  const ir::Expr carry =
      op == Op::add ? ir::binary(Op::less, low, a.low) : ir::binary(Op::less, a.low, b.low);
  const ir::Expr high =
      ir::binary(op, ir::negate(a.is_negative), ir::binary(Op::subtract, carry, b.is_negative));
  return ir::logical_and(equal(low, result.low), equal(high, ir::negate(result.is_negative)));
}

ir::Expr is_exact_product(const Wide& a, const Wide& b, const Wide& result, const Site* site) {
  const ir::Expr product = ir::binary(Op::multiply, a.magnitude(), b.magnitude());
  const ir::Expr fits = equal(ir::binary(Op::divide, product, a.magnitude(), site), b.magnitude());
  const ir::Expr has_sign = equal(result.is_negative, ir::binary(Op::bit_xor, a.is_negative, b.is_negative));
  return ir::select(ir::logical_and(a.low, b.low),
                    ir::logical_and(ir::logical_and(fits, has_sign), equal(product, result.magnitude())),
                    ir::i32(1));
}

/// `takes_result_type` is for the forms such as `saddl`, whose operands have the type of the result.
template <Op op, bool takes_result_type>
Operand overflow(const Invocation& call) {
  Context& cx = call.cx;
  const Value pointer = call.value(2);
  const std::array operands{call.value(0), call.value(1)};
  const auto is_whole = [](const Type* each) {
    return is_integral(each) || (!takes_result_type && is_int128(each));
  };
  if (!is_pointer(pointer.type) || !is_whole(pointer.type->element) || !is_whole(operands[0].type) ||
      !is_whole(operands[1].type)) {
    throw Fault(Kind::type, call.where, "'{}' takes two integers and a pointer to an integer", call.name);
  }
  const Type* type = pointer.type->element;
  const auto unless = [&](const ir::Expr& is_exact) {
    return rvalue(cx.types.basic(BasicType::bool_), ir::convert(Scalar::u8, ir::logical_not(is_exact)));
  };
  if (is_int128(type) || is_int128(operands[0].type) || is_int128(operands[1].type)) {
    using enum grammar::BinaryOp;
    const auto [result, is_exact] =
        apply_exactly(cx,
                      op == Op::add        ? add
                      : op == Op::subtract ? subtract
                                           : multiply,
                      operands[0], operands[1], cx.types.unqualified(type), call.where);
    store(cx, in_memory(type, pointer.expr, call.arguments[2]), result);
    return unless(is_exact);
  }
  const auto widen = [&](const Value& value) {
    return Wide(cx.out().spill(takes_result_type ? ir::convert(type->scalar, value.expr) : value.expr));
  };
  const Wide a = widen(operands[0]);
  const Wide b = widen(operands[1]);
  const ir::Expr result = cx.out().spill(ir::convert(type->scalar, ir::binary(op, a.low, b.low)));
  store(cx, in_memory(type, pointer.expr, call.arguments[2]), {type, result});
  return unless(op == Op::multiply ? is_exact_product(a, b, Wide(result), cx.site(call.where, {}))
                                   : is_exact_sum(op, a, b, Wide(result)));
}

struct Intrinsic {
  std::string_view names;  ///< Without their prefix.
  std::size_t least_arguments;
  std::size_t most_arguments;
  Operand (*lower)(const Invocation&);
};

constexpr std::array intrinsics{
    Intrinsic{"va_start", 1, 2, start_list},
    Intrinsic{"va_copy", 2, 2, copy_list},
    Intrinsic{"va_end", 1, 1, only_effects},
    Intrinsic{"prefetch", 1, 3, only_effects},
    Intrinsic{"expect expect_with_probability", 2, 3, hinted<Scalar::i64>},
    Intrinsic{"assume_aligned", 2, 3, hinted<Scalar::ptr>},
    Intrinsic{"constant_p", 1, 1, constant_p},
    Intrinsic{"choose_expr", 3, 3, choose_expr},
    Intrinsic{"unreachable trap", 0, 0, stop},
    Intrinsic{"alloca", 1, 1, allocate},
    Intrinsic{"inff huge_valf", 0, 0, infinity<Scalar::f32>},
    Intrinsic{"inf huge_val", 0, 0, infinity<Scalar::f64>},
    Intrinsic{"infl huge_vall", 0, 0, infinity<Scalar::f80>},
    Intrinsic{"nanf", 1, 1, not_a_number<Scalar::f32>},
    Intrinsic{"nan", 1, 1, not_a_number<Scalar::f64>},
    Intrinsic{"nanl", 1, 1, not_a_number<Scalar::f80>},
    Intrinsic{"complex", 2, 2, make_complex},
    Intrinsic{"add_overflow", 3, 3, overflow<Op::add, false>},
    Intrinsic{"sub_overflow", 3, 3, overflow<Op::subtract, false>},
    Intrinsic{"mul_overflow", 3, 3, overflow<Op::multiply, false>},
    Intrinsic{"sadd_overflow saddl_overflow saddll_overflow uadd_overflow uaddl_overflow uaddll_overflow", 3,
              3, overflow<Op::add, true>},
    Intrinsic{"ssub_overflow ssubl_overflow ssubll_overflow usub_overflow usubl_overflow usubll_overflow", 3,
              3, overflow<Op::subtract, true>},
    Intrinsic{"smul_overflow smull_overflow smulll_overflow umul_overflow umull_overflow umulll_overflow", 3,
              3, overflow<Op::multiply, true>},
};

}  // namespace

std::optional<Operand> lower_intrinsic(Context& cx, const grammar::Call& call, Location where) {
  const auto* callee = std::get_if<grammar::Identifier>(&call.callee->node);
  if (!callee || !callee->name.starts_with(builtin_prefix)) return std::nullopt;
  const std::string_view name = callee->name.substr(builtin_prefix.size());
  const auto* found =
      std::ranges::find_if(intrinsics, [&](const Intrinsic& each) { return has_word(each.names, name); });
  if (found == intrinsics.end()) return std::nullopt;
  const std::size_t given = call.arguments.size();
  if (given < found->least_arguments || given > found->most_arguments) {
    throw Fault(Kind::type, where, "'{}' is given too {} arguments", callee->name,
                given < found->least_arguments ? "few" : "many");
  }
  return found->lower({cx, callee->name, call.arguments, where});
}

void start_va_list(Emitter& out, const ir::Expr& list, const ir::Access& access, const ir::Expr& arguments) {
  out.emit(ir::Store{list, ir::integer(Scalar::u64, va_list_layout::no_registers_left), access});
  out.emit(ir::Store{ir::offset(list, ir::i64(va_list_layout::next_argument)), arguments, access});
}

Operand lower_va_arg(Context& cx, const grammar::VaArg& argument) {
  const List list = lower_list(cx, *argument.list);
  const Location where = grammar::start(*argument.list);
  const Type* type = resolve(cx, *argument.type);
  if (!ir::size_of(*type) || is_array(type) || is_float16(type)) {
    throw Fault(Kind::type, where, "no argument can have the type {}", quoted(type));
  }
  const Type* passed = cx.types.promoted_argument(type);
  if (passed->scalar != type->scalar) {
    cx.warn(Kind::type, where, "{} is passed through '...' as {}; ask for that", quoted(type),
            quoted(passed));
  }
  const ir::Expr cursor = ir::offset(list.address, ir::i64(va_list_layout::next_argument));
  ir::Expr next = cx.out().spill(ir::load(Scalar::ptr, cursor, list.access));
  if (const std::int64_t align = ir::align_of(*passed); align > align_of(Scalar::u64)) {
    const ir::Expr gap =
        ir::binary(Op::bit_and, ir::negate(ir::convert(Scalar::i64, next)), ir::i64(align - 1));
    next = cx.out().spill(ir::offset(next, gap));
  }
  cx.out().emit(ir::Store{cursor, ir::offset(next, ir::i64(static_cast<std::int64_t>(variadic_slot(passed)))),
                          list.access});
  Operand slot = in_memory(passed, next, argument.list);
  slot.align = std::min(slot.align, align_of(Scalar::u64));
  const Value value = value_of(cx, slot, where);
  return rvalue(is_record(type) ? value : converted(cx, value, type));
}

}  // namespace accsh::sema
