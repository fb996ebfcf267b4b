#include "sema/emulated_numbers.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/build.hpp"
#include "sema/arithmetic.hpp"
#include "sema/calls.hpp"
#include "sema/conversions.hpp"
#include "sema/linker.hpp"

namespace accsh::sema {
namespace {

using grammar::BinaryOp;
using ir::Op;

// The words of a number in memory.

bool has_sign(const Type* type) { return type->record->number == ir::Record::Number::int128; }

BasicType basic_type_of(const Type* type) {
  return is_float16(type) ? BasicType::float16
         : has_sign(type) ? BasicType::int128
                          : BasicType::unsigned_int128;
}

Value value_at(Context& cx, const Operand& object) {
  return {cx.types.unqualified(object.type), object.expr, access_to(cx, object)};
}

/// Each stays as it is.
std::vector<ir::Expr> words_in(Context& cx, Operand object) {
  std::vector<ir::Expr> words;
  for (const Value& word : constant_words({object.type, object.expr})) words.push_back(word.expr);
  if (!words.empty()) return words;

  object.expr = cx.out().spill(object.expr);
  for (const ir::Member& member : object.type->record->members)
    words.push_back(cx.out().spill(value_of(cx, member_of(cx, object, member), cx.out().where).expr));
  return words;
}

void store_words(Context& cx, Operand target, std::span<const ir::Expr> words) {
  target.expr = cx.out().spill(target.expr);
  for (std::size_t i = 0; i < words.size(); ++i) {
    const ir::Member& member = target.type->record->members[i];
    store(cx, member_of(cx, target, member), {member.type, words[i]});
  }
}

Value from_words(Context& cx, const Type* type, const std::vector<ir::Expr>& words) {
  type = cx.types.basic(basic_type_of(type));
  if (!std::ranges::all_of(words, [](const ir::Expr& word) { return word->op == Op::constant; })) {
    const Operand object = variable_operand(cx.out().temporary(type), type);
    store_words(cx, object, words);
    return value_at(cx, object);
  }
  std::string bytes;
  for (const ir::Expr& word : words) {
    const std::int64_t bits = word->integer();
    bytes.append(reinterpret_cast<const char*>(&bits), size_of(word->type));
  }
  ir::Variable*& constant = cx.tables.literals[{basic_type_of(type), bytes}];
  if (!constant) {
    constant = add_global(cx, {{}, cx.out().where}, type);
    constant->is_read_only = constant->is_table = true;
    const auto image = std::as_bytes(std::span(bytes));
    constant->image.assign(image.begin(), image.end());
  }
  return value_at(cx, variable_operand(constant, type));
}

ir::Expr call_helper(Context& cx, std::string_view name, const std::vector<ir::Expr>& operands,
                     Location where) {
  std::vector<Value> arguments(operands.size());
  std::ranges::transform(operands, arguments.begin(),
                         [&](const ir::Expr& each) { return Value{cx.types.of(each->type), each}; });
  return call_library(cx, name, std::move(arguments), where, Use::value).expr;
}

// _Float16.

Value widen_float16(Context& cx, const Operand& object, Location where) {
  const ir::Expr bits = words_in(cx, object).front();
  const std::optional<std::int64_t> known = ir::constant_of(bits);
  return {cx.types.of(Scalar::f32),
          known ? ir::floating(Scalar::f32, std::bit_cast<_Float16>(static_cast<std::uint16_t>(*known)))
                : call_helper(cx, "__float16_value", {bits}, where)};
}

Value round_to_float16(Context& cx, const Value& value, const Type* type) {
  const ir::Expr real = converted(cx, value, cx.types.of(Scalar::f64)).expr;
  if (real->op != Op::constant)
    return from_words(cx, type, {call_helper(cx, "__float16_bits", {real}, cx.out().where)});
  return from_words(
      cx, type,
      {ir::integer(Scalar::u16, std::bit_cast<std::uint16_t>(static_cast<_Float16>(real->floating())))});
}

// __int128.

/// Two u64, each cheap to repeat.
struct Halves {
  ir::Expr low, high;

  [[nodiscard]] std::optional<unsigned __int128> constant() const {
    if (low->op != Op::constant || high->op != Op::constant) return std::nullopt;
    return static_cast<unsigned __int128>(high->integer()) << 64 | static_cast<std::uint64_t>(low->integer());
  }
};

class Int128Builder {
 public:
  Int128Builder(Context& cx, Location where) : cx_(cx), where_(where) {}

  /// Of any real number.
  [[nodiscard]] Halves halves_of(const Value& value) const {
    if (is_int128(value.type)) {
      const std::vector<ir::Expr> words = words_in(cx_, rvalue(value));
      return {words[0], words[1]};
    }
    if (!is_integral(value.type)) return truncated(fixed(converted(cx_, value, real_type(value.type)).expr));
    const ir::Expr low = fixed(ir::convert(Scalar::u64, value.expr));
    return both(low, is_signed(value.type->scalar) ? sign_of(low) : word(0));
  }

  [[nodiscard]] Value value_from(const Halves& x, const Type* type) const {
    return from_words(cx_, type, {x.low, x.high});
  }

  [[nodiscard]] ir::Expr real_of(const Halves& x, bool is_signed, Scalar real) const {
    const ir::Expr sign = is_signed ? fixed(sign_of(x.high)) : word(0);
    const Halves size = with_sign(x, sign);
    ir::Expr result;
    if (real == Scalar::f80 || size.constant()) {
      const ir::Expr high =
          ir::binary(Op::multiply, ir::convert(Scalar::f80, size.high), ir::floating(Scalar::f80, 0x1p64L));
      result = fixed(ir::convert(real, ir::binary(Op::add, high, ir::convert(Scalar::f80, size.low))));
    } else {
      result = call_helper(cx_, real == Scalar::f32 ? "__int128_float" : "__int128_double",
                           {size.low, size.high}, where_);
    }
    return ir::select(sign, ir::negate(result), result);
  }

  [[nodiscard]] Halves compute(BinaryOp op, const Halves& a, const Halves& b, bool is_signed) const {
    const auto bitwise = [&](Op each) {
      return both(ir::binary(each, a.low, b.low), ir::binary(each, a.high, b.high));
    };
    switch (op) {
      case BinaryOp::add: return sum(a, b);
      case BinaryOp::subtract: return difference(a, b);
      case BinaryOp::multiply: return product(a, b);
      case BinaryOp::divide:
      case BinaryOp::remainder: return divided(a, b, is_signed, op == BinaryOp::remainder);
      case BinaryOp::shift_left: return shifted_left(a, b.low);
      case BinaryOp::shift_right: return shifted_right(a, b.low, is_signed);
      case BinaryOp::bit_and: return bitwise(Op::bit_and);
      case BinaryOp::bit_xor: return bitwise(Op::bit_xor);
      default: return bitwise(Op::bit_or);
    }
  }

  /// The high halves decide, unless they are equal.
  [[nodiscard]] ir::Expr compare(BinaryOp op, const Halves& a, const Halves& b, bool is_signed) const {
    const auto compared = [&](Scalar scalar, const ir::Expr& x, const ir::Expr& y) {
      const Type* type = cx_.types.of(scalar);
      return apply(cx_, op, {type, ir::convert(scalar, x)}, {type, ir::convert(scalar, y)}, where_).expr;
    };
    return ir::select(ir::binary(Op::equal, a.high, b.high), compared(Scalar::u64, a.low, b.low),
                      compared(is_signed ? Scalar::i64 : Scalar::u64, a.high, b.high));
  }

 private:
  static ir::Expr word(std::uint64_t bits) {
    return ir::integer(Scalar::u64, static_cast<std::int64_t>(bits));
  }
  static ir::Expr down(const ir::Expr& x, const ir::Expr& count) {
    return ir::binary(Op::shift_right, x, count);
  }
  static ir::Expr up(const ir::Expr& x, const ir::Expr& count) {
    return ir::binary(Op::shift_left, x, count);
  }
  static ir::Expr plus(const ir::Expr& x, const ir::Expr& y) { return ir::binary(Op::add, x, y); }
  static ir::Expr times(const ir::Expr& x, const ir::Expr& y) { return ir::binary(Op::multiply, x, y); }
  static ir::Expr masked(const ir::Expr& x, std::uint64_t mask) {
    return ir::binary(Op::bit_and, x, word(mask));
  }
  static ir::Expr below(const ir::Expr& x, const ir::Expr& y) {
    return ir::convert(Scalar::u64, ir::binary(Op::less, x, y));
  }

  static ir::Expr down_signed(const ir::Expr& x, const ir::Expr& count) {
    return ir::convert(Scalar::u64, down(ir::convert(Scalar::i64, x), ir::convert(Scalar::i64, count)));
  }

  /// All ones or zero.
  static ir::Expr sign_of(const ir::Expr& x) { return down_signed(x, word(63)); }

  [[nodiscard]] ir::Expr fixed(const ir::Expr& value) const { return cx_.out().spill(value); }
  [[nodiscard]] Halves both(const ir::Expr& low, const ir::Expr& high) const {
    return {fixed(low), fixed(high)};
  }

  [[nodiscard]] const Type* real_type(const Type* type) const {
    return cx_.types.of(is_complex(type->scalar) ? part_of(type->scalar) : type->scalar);
  }

  [[nodiscard]] Halves truncated(const ir::Expr& real) const {
    const Scalar type = real->type;
    const ir::Expr is_negative = fixed(ir::binary(Op::less, real, ir::number(type, 0)));
    const ir::Expr size = fixed(ir::select(is_negative, ir::negate(real), real));
    const ir::Expr high = fixed(ir::convert(Scalar::u64, times(size, ir::floating(type, 0x1p-64L))));
    const ir::Expr rest =
        ir::binary(Op::subtract, size, times(ir::convert(type, high), ir::floating(type, 0x1p64L)));
    return with_sign(both(ir::convert(Scalar::u64, rest), high),
                     fixed(ir::negate(ir::convert(Scalar::u64, is_negative))));
  }

  [[nodiscard]] Halves sum(const Halves& a, const Halves& b) const {
    const ir::Expr low = fixed(plus(a.low, b.low));
    return both(low, plus(plus(a.high, b.high), below(low, a.low)));
  }

  [[nodiscard]] Halves difference(const Halves& a, const Halves& b) const {
    return both(ir::binary(Op::subtract, a.low, b.low),
                ir::binary(Op::subtract, a.high, plus(b.high, below(a.low, b.low))));
  }

  /// Negated if `sign` is all ones.
  [[nodiscard]] Halves with_sign(const Halves& x, const ir::Expr& sign) const {
    if (ir::constant_of(sign) == 0) return x;
    return difference(compute(BinaryOp::bit_xor, x, {sign, sign}, false), {sign, sign});
  }

  [[nodiscard]] Halves product(const Halves& a, const Halves& b) const {
    constexpr std::uint64_t low_bits = 0xffff'ffff;
    const ir::Expr half = word(32);
    const Halves x = both(masked(a.low, low_bits), down(a.low, half)),
                 y = both(masked(b.low, low_bits), down(b.low, half));
    const ir::Expr first = fixed(plus(times(x.high, y.low), down(times(x.low, y.low), half)));
    const ir::Expr second = plus(times(x.low, y.high), masked(first, low_bits));
    const ir::Expr carried = plus(plus(times(x.high, y.high), down(first, half)), down(second, half));
    return both(times(a.low, b.low), plus(carried, plus(times(a.low, b.high), times(a.high, b.low))));
  }

  [[nodiscard]] Halves divided(const Halves& a, const Halves& b, bool is_signed, bool wants_remainder) const {
    if (is_signed) {
      const Halves signs = both(sign_of(a.high), sign_of(b.high));
      const Halves result =
          divided(with_sign(a, signs.low), with_sign(b, signs.high), false, wants_remainder);
      return with_sign(result,
                       wants_remainder ? signs.low : fixed(ir::binary(Op::bit_xor, signs.low, signs.high)));
    }
    if (const auto x = a.constant(), y = b.constant(); x && y && *y != 0) {
      const unsigned __int128 result = wants_remainder ? *x % *y : *x / *y;
      return {word(static_cast<std::uint64_t>(result)), word(static_cast<std::uint64_t>(result >> 64))};
    }
    const auto part = [&](int index) {
      return call_helper(cx_, "__int128_divide",
                         {a.low, a.high, b.low, b.high, ir::i32(index + (wants_remainder ? 2 : 0))}, where_);
    };
    return {part(0), part(1)};
  }

  // The IR takes a count modulo 64, so `~count` is 63 less the count.

  [[nodiscard]] Halves shifted_left(const Halves& x, const ir::Expr& count) const {
    const ir::Expr crossing = down(down(x.low, word(1)), ir::binary(Op::bit_xor, count, word(63)));
    const Halves near = both(up(x.low, count), ir::binary(Op::bit_or, up(x.high, count), crossing));
    const ir::Expr is_far = masked(count, 64);
    return both(ir::select(is_far, word(0), near.low), ir::select(is_far, near.low, near.high));
  }

  [[nodiscard]] Halves shifted_right(const Halves& x, const ir::Expr& count, bool is_signed) const {
    const ir::Expr crossing = up(up(x.high, word(1)), ir::binary(Op::bit_xor, count, word(63)));
    const Halves near = both(ir::binary(Op::bit_or, down(x.low, count), crossing),
                             (is_signed ? down_signed : down)(x.high, count));
    const ir::Expr is_far = masked(count, 64);
    return both(ir::select(is_far, near.high, near.low),
                ir::select(is_far, is_signed ? sign_of(x.high) : word(0), near.high));
  }

  Context& cx_;
  Location where_;
};

}  // namespace

Value read_emulated(Context& cx, const Operand& object, Location where) {
  if (is_float16(object.type)) return widen_float16(cx, object, where);
  return object.is_lvalue ? from_words(cx, object.type, words_in(cx, object)) : value_at(cx, object);
}

void write_emulated(Context& cx, const Operand& target, const Value& value) {
  store_words(cx, target, words_in(cx, rvalue(value)));
}

Value convert_emulated(Context& cx, const Value& value, const Type* type) {
  if (is_float16(value.type)) return converted(cx, widen_float16(cx, rvalue(value), cx.out().where), type);
  if (is_float16(type)) return round_to_float16(cx, value, type);

  const Int128Builder builder(cx, cx.out().where);
  const Halves x = builder.halves_of(value);
  if (is_int128(type)) return builder.value_from(x, type);
  if (is_integral(type)) {
    const ir::Expr bits = type->kind == TypeKind::boolean ? ir::binary(Op::bit_or, x.low, x.high) : x.low;
    return converted(cx, {cx.types.size_type(), bits}, type);
  }
  const Scalar real = is_complex(type->scalar) ? part_of(type->scalar) : type->scalar;
  return converted(cx, {cx.types.of(real), builder.real_of(x, has_sign(value.type), real)}, type);
}

std::vector<Value> constant_words(const Value& value) {
  if (!is_emulated(value.type) || value.expr->op != Op::address) return {};
  const ir::Variable& variable = *value.expr->variable();
  if (!variable.name.empty() || !variable.is_table || variable.image.size() < value.type->record->size)
    return {};

  std::vector<Value> words;
  for (const ir::Member& member : value.type->record->members) {
    std::int64_t bits = 0;
    std::memcpy(&bits, &variable.image[member.offset], size_of(member.type->scalar));
    words.push_back({member.type, ir::integer(member.type->scalar, bits)});
  }
  return words;
}

const Type* common_with_int128(const Context& cx, const Type* a, const Type* b) {
  if (!is_int128(a)) std::swap(a, b);
  if (is_int128(b)) return has_sign(a) ? b : a;
  return is_integral(b) ? a : cx.types.common(b, b);
}

std::optional<Value> apply_to_int128(Context& cx, BinaryOp op, const Value& left, const Value& right,
                                     Location where) {
  const bool is_shift = op == BinaryOp::shift_left || op == BinaryOp::shift_right;
  if (is_pointer(left.type) || is_pointer(right.type) || (is_shift && !is_int128(left.type)))
    return apply(cx, op, as_index(cx, left), as_index(cx, right), where);
  if (!is_any_number(left.type) || !is_any_number(right.type)) return std::nullopt;

  const Type* common = common_with_int128(cx, left.type, right.type);
  if (!is_int128(common))
    return apply(cx, op, converted(cx, left, common), converted(cx, right, common), where);

  const Type* type = is_shift ? left.type : common;
  const Int128Builder builder(cx, where);
  const Halves a = builder.halves_of(left), b = builder.halves_of(right);
  if (op >= BinaryOp::less && op <= BinaryOp::not_equal)
    return Value{cx.types.int_type(), builder.compare(op, a, b, has_sign(type))};
  return builder.value_from(builder.compute(op, a, b, has_sign(type)), type);
}

std::pair<Value, ir::Expr> apply_exactly(Context& cx, BinaryOp op, const Value& left, const Value& right,
                                         const Type* type, Location where) {
  const Int128Builder builder(cx, where);
  std::vector<ir::Expr> arguments{ir::i32(op == BinaryOp::add ? '+' : op == BinaryOp::subtract ? '-' : '*')};
  const auto pass = [&](const Value& value) {
    const Halves x = builder.halves_of(value);
    const bool may_be_negative = is_int128(value.type) ? has_sign(value.type) : is_signed(value.type->scalar);
    const ir::Expr is_negative = ir::binary(Op::less, ir::convert(Scalar::i64, x.high), ir::i64(0));
    arguments.insert(arguments.end(), {x.low, x.high, may_be_negative ? is_negative : ir::i32(0)});
    return x;
  };
  const Halves a = pass(left), b = pass(right);
  const Type* widest = cx.types.basic(BasicType::unsigned_int128);
  const Value result = converted(cx, builder.value_from(builder.compute(op, a, b, false), widest), type);
  pass(result);
  return {result, call_helper(cx, "__int128_is_exact", arguments, where)};
}

Value as_index(Context& cx, const Value& value) {
  return is_int128(value.type) ? converted(cx, value, cx.types.of(Scalar::i64)) : value;
}

}  // namespace accsh::sema
