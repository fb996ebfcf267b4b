#include "ir/build.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/program.hpp"

namespace accsh::ir {
namespace {

Expr make(Op op, Scalar type, std::vector<Expr> operands, const Node::Detail& detail = {}) {
  std::uint32_t depth = 0;
  for (const Expr& operand : operands) depth = std::max(depth, operand->depth);
  return std::make_shared<const Node>(Node{op, type, depth + 1, std::move(operands), detail});
}

bool is_constant(const Expr& expr) { return expr->op == Op::constant; }
bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }

template <typename T>
bool compare(Op op, T a, T b) {
  switch (op) {
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::less: return a < b;
    default: return a <= b;
  }
}

/// Null for a division by zero, which is left to fault when it runs.
Expr fold_integers(Op op, Scalar type, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const bool has_sign = is_signed(type);
  const auto holds = [&](Op test) { return has_sign ? compare(test, a, b) : compare(test, x, y); };
  const auto result = [&](std::uint64_t bits) { return integer(type, static_cast<std::int64_t>(bits)); };
  const std::uint64_t count = y % (8ULL * size_of(type));
  switch (op) {
    case Op::add: return result(x + y);
    case Op::subtract: return result(x - y);
    case Op::multiply: return result(x * y);
    case Op::divide:
      if (b == 0) return nullptr;
      if (!has_sign) return result(x / y);
      return b == -1 ? result(0 - x) : integer(type, a / b);
    case Op::remainder:
      if (b == 0) return nullptr;
      if (!has_sign) return result(x % y);
      return integer(type, b == -1 ? 0 : a % b);
    case Op::minimum: return result(holds(Op::less) ? x : y);
    case Op::maximum: return result(holds(Op::less) ? y : x);
    case Op::bit_and: return result(x & y);
    case Op::bit_or: return result(x | y);
    case Op::bit_xor: return result(x ^ y);
    case Op::shift_left: return result(x << count);
    case Op::shift_right: return has_sign ? integer(type, a >> count) : result(x >> count);
    default: return i32(holds(op) ? 1 : 0);
  }
}

template <typename T>
Expr fold_floats(Op op, Scalar type, long double left, long double right) {
  const auto a = static_cast<T>(left);
  const auto b = static_cast<T>(right);
  switch (op) {
    case Op::add: return floating(type, a + b);
    case Op::subtract: return floating(type, a - b);
    case Op::multiply: return floating(type, a * b);
    case Op::divide: return floating(type, a / b);
    case Op::minimum: return floating(type, std::fmin(a, b));
    case Op::maximum: return floating(type, std::fmax(a, b));
    default: return i32(compare(op, a, b) ? 1 : 0);
  }
}

Expr fold(Op op, const Node& a, const Node& b) {
  switch (a.type) {
    case Scalar::f32: return fold_floats<float>(op, a.type, a.floating(), b.floating());
    case Scalar::f64: return fold_floats<double>(op, a.type, a.floating(), b.floating());
    case Scalar::f80: return fold_floats<long double>(op, a.type, a.floating(), b.floating());
    default: return fold_integers(op, a.type, a.integer(), b.integer());
  }
}

bool can_fault(const Expr& expr) {
  if (expr->op == Op::load || std::holds_alternative<const Site*>(expr->detail)) return true;
  return std::ranges::any_of(expr->operands, can_fault);
}

/// The identities of integer arithmetic, such as `x + 0`; null if none applies.
Expr simplify_integers(Op op, const Expr& left, const Expr& right) {
  const auto a = constant_of(left);
  const auto b = constant_of(right);
  switch (op) {
    case Op::add:
    case Op::bit_or:
    case Op::bit_xor:
      if (a == 0) return right;
      [[fallthrough]];
    case Op::subtract:
    case Op::shift_left:
    case Op::shift_right: return b == 0 ? left : nullptr;
    case Op::multiply:
      if (a == 1 || (b == 0 && !can_fault(left))) return right;
      return b == 1 || (a == 0 && !can_fault(right)) ? left : nullptr;
    case Op::divide: return b == 1 ? left : nullptr;
    default: return nullptr;
  }
}

/// Smith's method, which scales by the larger part of the divisor so that no square overflows.
Expr divide_complex(const Expr& a, const Expr& b, const Expr& c, const Expr& d) {
  const auto magnitude = [](const Expr& x) { return binary(Op::maximum, x, negate(x)); };
  const auto scaled = [](const Expr& p, const Expr& q, const Expr& large, const Expr& small, bool flips) {
    const Expr ratio = binary(Op::divide, small, large);
    const Expr scale = binary(Op::add, large, binary(Op::multiply, small, ratio));
    const Expr turned = binary(Op::multiply, p, ratio);
    return complex(
        binary(Op::divide, binary(Op::add, p, binary(Op::multiply, q, ratio)), scale),
        binary(Op::divide, flips ? binary(Op::subtract, turned, q) : binary(Op::subtract, q, turned), scale));
  };
  return select(binary(Op::less, magnitude(c), magnitude(d)), scaled(b, a, d, c, true),
                scaled(a, b, c, d, false));
}

Expr complex_binary(Op op, const Expr& left, const Expr& right) {
  const Expr a = real(left);
  const Expr b = imaginary(left);
  const Expr c = real(right);
  const Expr d = imaginary(right);
  switch (op) {
    case Op::equal: return logical_and(binary(op, a, c), binary(op, b, d));
    case Op::not_equal: return logical_or(binary(op, a, c), binary(op, b, d));
    case Op::multiply:
      return complex(binary(Op::subtract, binary(op, a, c), binary(op, b, d)),
                     binary(Op::add, binary(op, a, d), binary(op, b, c)));
    case Op::divide: return divide_complex(a, b, c, d);
    default: return complex(binary(op, a, c), binary(op, b, d));
  }
}

Expr convert_constant(Scalar type, const Node& from) {
  if (!is_float(from.type)) {
    if (!is_float(type)) return integer(type, from.integer());
    return floating(type, is_signed(from.type)
                              ? static_cast<long double>(from.integer())
                              : static_cast<long double>(static_cast<std::uint64_t>(from.integer())));
  }
  if (is_float(type)) return floating(type, from.floating());
  // Out of range, gcc's folding saturates.
  const int bits = static_cast<int>(8 * size_of(type)) - (is_signed(type) ? 1 : 0);
  const long double top = std::ldexp(1.0L, bits);
  const long double value =
      std::isnan(from.floating()) ? 0 : std::clamp(from.floating(), is_signed(type) ? -top : 0, top - 1);
  return integer(type, value < 0 ? static_cast<std::int64_t>(value)
                                 : static_cast<std::int64_t>(static_cast<std::uint64_t>(value)));
}

/// Whether every value of the integer type `from` is one of `to`.
bool keeps_value(Scalar from, Scalar to) {
  return is_integer(from) && is_integer(to) && size_of(from) < size_of(to) &&
         (is_signed(to) || !is_signed(from));
}

bool is_zero_or_one(const Expr& expr) {
  if (expr->type != Scalar::i32) return false;
  if (is_constant(expr)) return expr->integer() == 0 || expr->integer() == 1;
  if (expr->op == Op::select) return is_zero_or_one(expr->operands[1]) && is_zero_or_one(expr->operands[2]);
  return is_comparison(expr->op) || expr->op == Op::readable || expr->op == Op::writable;
}

bool same_detail(const Node& a, const Node& b) {
  switch (a.op) {
    case Op::constant:
      if (!is_float(a.type)) return a.integer() == b.integer();
      return a.floating() == b.floating() && std::signbit(a.floating()) == std::signbit(b.floating());
    case Op::read:
    case Op::address: return a.variable() == b.variable();
    case Op::function: return a.function() == b.function();
    case Op::handle: return a.handle() == b.handle();
    case Op::query: return a.query() == b.query();
    case Op::math: return a.builtin() == b.builtin();
    case Op::load: return !a.access().is_volatile && !b.access().is_volatile;
    default: return a.is_uncontracted() == b.is_uncontracted();
  }
}

}  // namespace

Expr integer(Scalar type, std::int64_t value) {
  return make(Op::constant, type, {}, wrap(type, static_cast<std::uint64_t>(value)));
}

Expr floating(Scalar type, long double value) {
  if (type == Scalar::f32) value = static_cast<float>(value);
  if (type == Scalar::f64) value = static_cast<double>(value);
  return make(Op::constant, type, {}, value);
}

Expr number(Scalar type, std::int64_t value) {
  if (is_complex(type)) return complex(number(part_of(type), value), number(part_of(type), 0));
  return is_float(type) ? floating(type, static_cast<long double>(value)) : integer(type, value);
}

Expr read(Variable* variable) { return make(Op::read, variable->scalar, {}, variable); }

Expr address(Variable* variable) {
  variable->is_address_taken = true;
  return make(Op::address, Scalar::ptr, {}, variable);
}

Expr function_pointer(Function* function) {
  function->is_address_taken = true;
  return make(Op::function, Scalar::ptr, {}, function);
}

Expr handle(const void* description) { return make(Op::handle, Scalar::u64, {}, description); }
Expr query(Query what) { return make(Op::query, Scalar::i64, {}, what); }
Expr load(Scalar type, Expr address, const Access& access) {
  return make(Op::load, type, {std::move(address)}, access);
}

Expr negate(Expr value) {
  const Scalar type = value->type;
  if (is_complex(type)) return complex(negate(real(value)), negate(imaginary(value)));
  if (!is_constant(value)) return make(Op::negate, type, {std::move(value)});
  return is_float(type) ? floating(type, -value->floating()) : binary(Op::subtract, integer(type, 0), value);
}

Expr binary(Op op, Expr left, Expr right, const Site* site) {
  const Scalar type = left->type;
  if (is_complex(type)) return complex_binary(op, left, right);
  if (is_constant(left) && is_constant(right)) {
    if (Expr folded = fold(op, *left, *right)) return folded;
  }
  Node::Detail detail;
  if (is_integer(type)) {
    if (Expr simpler = simplify_integers(op, left, right)) return simpler;
    const std::int64_t divisor = constant_of(right).value_or(0);
    const bool divides = op == Op::divide || op == Op::remainder;
    if (divides && site != nullptr && (divisor == 0 || divisor == -1)) detail = site;
  }
  return make(op, is_comparison(op) ? Scalar::i32 : type, {std::move(left), std::move(right)}, detail);
}

Expr uncontracted(const Expr& value) {
  const bool is_arithmetic = is_float(value->type) && value->op >= Op::add && value->op <= Op::divide;
  if (value->is_uncontracted() || (!is_arithmetic && value->op != Op::complex)) return value;
  return make(value->op, value->type, {uncontracted(value->operands[0]), uncontracted(value->operands[1])},
              is_arithmetic ? Node::Detail(Uncontracted{}) : Node::Detail());
}

Expr convert(Scalar type, Expr value) {
  const Scalar from = value->type;
  if (from == type) return value;
  if (is_complex(type)) {
    const Scalar part = part_of(type);
    if (is_complex(from)) return complex(convert(part, real(value)), convert(part, imaginary(value)));
    return complex(convert(part, std::move(value)), number(part, 0));
  }
  if (is_complex(from)) return convert(type, real(std::move(value)));
  if (from == Scalar::ptr && type != Scalar::u64)
    return convert(type, convert(Scalar::u64, std::move(value)));
  if (type == Scalar::ptr && from != Scalar::u64)
    return convert(type, convert(Scalar::u64, std::move(value)));
  if (is_constant(value)) return convert_constant(type, *value);
  if (value->op == Op::convert && is_integer(type) && keeps_value(value->operands[0]->type, from)) {
    return convert(type, value->operands[0]);
  }
  return make(Op::convert, type, {std::move(value)});
}

Expr truth(Expr value) {
  if (is_zero_or_one(value)) return value;
  if (value->op == Op::function || value->op == Op::address) return i32(1);
  const Scalar type = value->type;
  return binary(Op::not_equal, std::move(value), number(type, 0));
}

Expr select(Expr condition, Expr chosen, Expr other) {
  if (is_constant(condition)) return condition->integer() != 0 ? std::move(chosen) : std::move(other);
  if (chosen->type == Scalar::i32 && constant_of(chosen) == 1 && constant_of(other) == 0) {
    return truth(std::move(condition));
  }
  const Scalar type = chosen->type;
  return make(Op::select, type, {std::move(condition), std::move(chosen), std::move(other)});
}

Expr logical_not(Expr value) {
  const Scalar type = value->type;
  return binary(Op::equal, std::move(value), number(type, 0));
}

Expr logical_and(Expr left, Expr right) {
  return select(truth(std::move(left)), truth(std::move(right)), i32(0));
}
Expr logical_or(Expr left, Expr right) {
  return select(truth(std::move(left)), i32(1), truth(std::move(right)));
}

Expr math(const Builtin* function, std::vector<Expr> arguments) {
  return make(Op::math, function->signature.result, std::move(arguments), function);
}

Expr complex(Expr real, Expr imaginary) {
  const Scalar type = complex_of(real->type);
  return make(Op::complex, type, {std::move(real), std::move(imaginary)});
}

Expr real(Expr value) {
  if (value->op == Op::complex) return value->operands[0];
  const Scalar type = part_of(value->type);
  return make(Op::real, type, {std::move(value)});
}

Expr imaginary(Expr value) {
  if (value->op == Op::complex) return value->operands[1];
  const Scalar type = part_of(value->type);
  return make(Op::imaginary, type, {std::move(value)});
}

Expr offset(Expr pointer, Expr bytes) {
  if (is_constant(bytes)) {
    if (bytes->integer() == 0) return pointer;
    if (is_constant(pointer))
      return integer(Scalar::ptr, binary(Op::add, i64(pointer->integer()), bytes)->integer());
    if (pointer->op == Op::offset && is_constant(pointer->operands[1])) {
      return offset(pointer->operands[0], binary(Op::add, pointer->operands[1], std::move(bytes)));
    }
  }
  return make(Op::offset, Scalar::ptr, {std::move(pointer), std::move(bytes)});
}

Expr accessible(Expr pointer, Expr bytes, bool for_writing) {
  return make(for_writing ? Op::writable : Op::readable, Scalar::i32, {std::move(pointer), std::move(bytes)});
}

Expr window(Expr pointer, Expr bytes) {
  return make(Op::window, Scalar::ptr, {std::move(pointer), std::move(bytes)});
}

Expr with_operands(const Node& original, std::vector<Expr> operands) {
  if (original.op >= Op::add && original.op <= Op::less_equal) {
    const auto* site = std::get_if<const Site*>(&original.detail);
    const Expr result = binary(original.op, operands[0], operands[1], site != nullptr ? *site : nullptr);
    return original.is_uncontracted() ? uncontracted(result) : result;
  }
  switch (original.op) {
    case Op::negate: return negate(operands[0]);
    case Op::convert: return convert(original.type, operands[0]);
    case Op::select: return select(operands[0], operands[1], operands[2]);
    case Op::real: return real(operands[0]);
    case Op::imaginary: return imaginary(operands[0]);
    case Op::offset: return offset(operands[0], operands[1]);
    default: return make(original.op, original.type, std::move(operands), original.detail);
  }
}

std::optional<std::int64_t> constant_of(const Expr& expr) {
  if (!expr || !is_constant(expr) || is_float(expr->type)) return std::nullopt;
  return expr->integer();
}

bool same(const Expr& a, const Expr& b) {
  if (a == b) return true;
  if (!a || !b || a->op != b->op || a->type != b->type || a->depth != b->depth) return false;
  return same_detail(*a, *b) && std::ranges::equal(a->operands, b->operands, same);
}

}  // namespace accsh::ir
