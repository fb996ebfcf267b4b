#include "sema/arithmetic.hpp"

#include "ir/build.hpp"
#include "sema/conversions.hpp"
#include "sema/emulated_numbers.hpp"

namespace accsh::sema {
namespace {

using grammar::BinaryOp;
using ir::Op;

Op operation_of(BinaryOp op) {
  switch (op) {
    case BinaryOp::multiply: return Op::multiply;
    case BinaryOp::divide: return Op::divide;
    case BinaryOp::remainder: return Op::remainder;
    case BinaryOp::add: return Op::add;
    case BinaryOp::subtract: return Op::subtract;
    case BinaryOp::shift_left: return Op::shift_left;
    case BinaryOp::shift_right: return Op::shift_right;
    case BinaryOp::less:
    case BinaryOp::greater: return Op::less;
    case BinaryOp::less_equal:
    case BinaryOp::greater_equal: return Op::less_equal;
    case BinaryOp::equal: return Op::equal;
    case BinaryOp::not_equal: return Op::not_equal;
    case BinaryOp::bit_and: return Op::bit_and;
    case BinaryOp::bit_xor: return Op::bit_xor;
    default: return Op::bit_or;
  }
}

bool is_comparison(BinaryOp op) { return op >= BinaryOp::less && op <= BinaryOp::not_equal; }

/// Whether an operator takes an arithmetic operand of this type.
bool accepts(BinaryOp op, const Type* type) {
  switch (operation_of(op)) {
    case Op::multiply:
    case Op::divide:
    case Op::add:
    case Op::subtract:
    case Op::equal:
    case Op::not_equal: return is_arithmetic(type);
    case Op::less:
    case Op::less_equal: return is_real(type);
    default: return is_integral(type);
  }
}

Value compare(const Context& cx, BinaryOp op, ir::Expr left, ir::Expr right) {
  if (op == BinaryOp::greater || op == BinaryOp::greater_equal) std::swap(left, right);
  return {cx.types.int_type(), ir::binary(operation_of(op), std::move(left), std::move(right))};
}

/// A real factor or divisor acts on each part (C11 G.5.1), which keeps infinities and signed zeros.
Value scale(Context& cx, Op op, const Value& number, const Value& factor, const Type* type) {
  const ir::Expr z = cx.out().repeatable(converted(cx, number, type).expr);
  const ir::Expr x = cx.out().repeatable(ir::convert(part_of(type->scalar), factor.expr));
  return {type, ir::complex(ir::binary(op, ir::real(z), x), ir::binary(op, ir::imaginary(z), x))};
}

Value on_numbers(Context& cx, BinaryOp op, const Value& left, const Value& right, const Site* site) {
  const bool is_shift = op == BinaryOp::shift_left || op == BinaryOp::shift_right;
  const Type* type = is_shift ? cx.types.promoted(left.type) : cx.types.common(left.type, right.type);
  if (is_complex(type->scalar)) {
    if (op == BinaryOp::multiply && is_real(left.type)) return scale(cx, Op::multiply, right, left, type);
    if ((op == BinaryOp::multiply || op == BinaryOp::divide) && is_real(right.type)) {
      return scale(cx, operation_of(op), left, right, type);
    }
  }
  const auto operand = [&](const Value& value) {
    const ir::Expr expr = converted(cx, value, type).expr;
    return is_complex(type->scalar) ? cx.out().repeatable(expr) : expr;
  };
  const ir::Expr a = operand(left);
  const ir::Expr b = operand(right);
  if (is_comparison(op)) return compare(cx, op, a, b);
  return {type, ir::binary(operation_of(op), a, b, site)};
}

ir::Expr stride_of(const Type* pointer, Location where) {
  const Type* target = pointer->element;
  if (!is_complete(target) && !is_void(target) && !is_function(target)) {
    throw Fault(Kind::type, where, "cannot do arithmetic on {}: the size of {} is not known", quoted(pointer),
                quoted(target));
  }
  return bytes_of(target);
}

Value difference(Context& cx, const Value& left, const Value& right, Location where) {
  const ir::Expr bytes =
      ir::binary(Op::subtract, ir::convert(Scalar::i64, left.expr), ir::convert(Scalar::i64, right.expr));
  return {cx.types.of(Scalar::i64), ir::binary(Op::divide, bytes, stride_of(left.type, where),
                                               cx.site(where, "the size of an element"))};
}

Value compare_pointers(Context& cx, BinaryOp op, const Value& left, const Value& right, Location where) {
  const bool both = is_pointer(left.type) && is_pointer(right.type);
  const bool has_null = is_null_constant(is_pointer(left.type) ? right : left);
  if (!has_null && !(both && similar_targets(left.type->element, right.type->element))) {
    cx.warn(Kind::type, where, "{} is compared with {} without a cast", quoted(left.type),
            quoted(right.type));
  }
  const Scalar scalar = both || has_null ? Scalar::ptr : Scalar::u64;
  return compare(cx, op, ir::convert(scalar, left.expr), ir::convert(scalar, right.expr));
}

std::optional<Value> on_pointers(Context& cx, BinaryOp op, const Value& left, const Value& right,
                                 Location where) {
  const auto fits = [](const Value& value) { return is_pointer(value.type) || is_integral(value.type); };
  if (!fits(left) || !fits(right)) return std::nullopt;
  if (is_comparison(op)) return compare_pointers(cx, op, left, right, where);
  if (op == BinaryOp::add && is_integral(right.type)) return advance(left, right, where);
  if (op == BinaryOp::add && is_integral(left.type)) return advance(right, left, where);
  if (op != BinaryOp::subtract || !is_pointer(left.type)) return std::nullopt;
  if (is_integral(right.type)) {
    return advance(left, {cx.types.of(Scalar::i64), ir::negate(ir::convert(Scalar::i64, right.expr))}, where);
  }
  if (similar_targets(left.type->element, right.type->element)) return difference(cx, left, right, where);
  return std::nullopt;
}

}  // namespace

Value advance(const Value& pointer, const Value& index, Location where) {
  const ir::Expr stride = stride_of(pointer.type, where);
  return {pointer.type,
          ir::offset(pointer.expr, ir::binary(Op::multiply, ir::convert(Scalar::i64, index.expr), stride))};
}

Value apply(Context& cx, BinaryOp op, const Value& left, const Value& right, Location where,
            const grammar::Expr* divisor) {
  if (is_int128(left.type) || is_int128(right.type)) {
    if (const std::optional<Value> result = apply_to_int128(cx, op, left, right, where)) return *result;
  }
  if (accepts(op, left.type) && accepts(op, right.type)) {
    const bool may_fault = (op == BinaryOp::divide || op == BinaryOp::remainder) && is_integral(right.type);
    const Site* site = may_fault ? cx.site(where, divisor ? grammar::spelling(*divisor) : "") : nullptr;
    const Value result = on_numbers(cx, op, left, right, site);
    return cx.may_contract ? result : Value{result.type, ir::uncontracted(result.expr)};
  }
  if (is_pointer(left.type) || is_pointer(right.type)) {
    if (const std::optional<Value> result = on_pointers(cx, op, left, right, where)) return *result;
  }
  const bool wants_fmod = op == BinaryOp::remainder && is_real(left.type) && is_real(right.type);
  throw Fault(Kind::type, where, "'{}' cannot be applied to {} and {}{}", grammar::spelling(op),
              quoted(left.type), quoted(right.type), wants_fmod ? "; use fmod" : "");
}

Value apply(Context& cx, grammar::UnaryOp op, const Value& operand, Location where) {
  using grammar::UnaryOp;
  if (op == UnaryOp::logical_not) {
    const bool is_plain = is_real(operand.type) || is_pointer(operand.type);
    return {cx.types.int_type(), ir::logical_not(is_plain ? operand.expr : truth_of(cx, operand, where))};
  }
  if (is_int128(operand.type)) {
    const Value start{cx.types.int_type(), ir::i32(op == UnaryOp::bit_not ? -1 : 0)};
    return apply(cx, op == UnaryOp::plus ? BinaryOp::add : BinaryOp::subtract, start, operand, where);
  }
  if (!is_arithmetic(operand.type) || (op == UnaryOp::bit_not && is_float(operand.type->scalar))) {
    const char sign = op == UnaryOp::plus ? '+' : op == UnaryOp::minus ? '-' : '~';
    throw Fault(Kind::type, where, "'{}' cannot be applied to {}", sign, quoted(operand.type));
  }
  const Type* type = cx.types.promoted(operand.type);
  ir::Expr value = converted(cx, operand, type).expr;
  if (op == UnaryOp::plus) return {type, value};
  if (is_complex(type->scalar)) value = cx.out().repeatable(value);
  if (op == UnaryOp::minus) return {type, ir::negate(value)};
  if (is_complex(type->scalar)) return {type, ir::complex(ir::real(value), ir::negate(ir::imaginary(value)))};
  return {type, ir::binary(Op::bit_xor, value, ir::integer(type->scalar, -1))};
}

}  // namespace accsh::sema
