#include "sema/conversions.hpp"

#include "ir/build.hpp"
#include "sema/emulated_numbers.hpp"

namespace accsh::sema {
namespace {

/// A complex value is taken apart, and so read twice.
ir::Expr separable(Context& cx, const Value& value) {
  const bool needs_temporary = is_complex(value.type->scalar) && value.expr->op != ir::Op::complex;
  return needs_temporary ? cx.out().repeatable(value.expr) : value.expr;
}

bool is_pointer_and_integer(const Type* a, const Type* b) {
  return (is_pointer(a) && is_integral(b)) || (is_integral(a) && is_pointer(b));
}

bool can_convert(const Type* from, const Type* to) {
  return (is_any_number(from) && is_any_number(to)) || (is_pointer(from) && is_pointer(to)) ||
         is_pointer_and_integer(from, to);
}

bool is_same_record(const Type* a, const Type* b) {
  return is_record(a) && ir::is_same_record(a->record, b->record);
}

/// What gcc 12 accepts with a warning.
bool is_dubious(const Value& value, const Type* to) {
  if (is_pointer(value.type) && is_pointer(to)) return !similar_targets(value.type->element, to->element);
  return is_pointer_and_integer(value.type, to) && to->kind != TypeKind::boolean &&
         !(is_pointer(to) && is_null_constant(value));
}

}  // namespace

bool is_null_constant(const Value& value) {
  const bool may_be = is_integral(value.type) || (is_pointer(value.type) && is_void(value.type->element));
  return may_be && ir::constant_of(value.expr) == 0;
}

bool similar_targets(const Type* a, const Type* b) {
  if (is_void(a) || is_void(b)) return true;
  while (is_array(a) && is_array(b) && (!a->count || !b->count || a->count == b->count)) {
    a = a->element;
    b = b->element;
  }
  if (is_integral(a) && is_integral(b)) return size_of(a->scalar) == size_of(b->scalar);
  return loosely_compatible(a, b);
}

Value converted(Context& cx, const Value& value, const Type* type) {
  type = cx.types.unqualified(type);
  if (is_emulated(value.type) || is_emulated(type)) return convert_emulated(cx, value, type);
  if (type->kind == TypeKind::boolean && value.type->kind != TypeKind::boolean) {
    return {type, ir::convert(type->scalar, ir::truth(separable(cx, value)))};
  }
  if (type->scalar == value.type->scalar) return {type, value.expr};
  return {type, ir::convert(type->scalar, separable(cx, value))};
}

Value assigned(Context& cx, const Value& value, const Type* type, Location where, std::string_view purpose) {
  if (is_same_record(value.type, type)) return value;
  if (!can_convert(value.type, type)) {
    throw Fault(Kind::type, where, "cannot convert {} to {} {}", quoted(value.type), quoted(type), purpose);
  }
  if (is_dubious(value, type)) {
    cx.warn(Kind::type, where, "{} becomes {} without a cast {}", quoted(value.type), quoted(type), purpose);
  }
  return converted(cx, value, type);
}

Value cast(Context& cx, const Value& value, const Type* type, Location where) {
  if (is_same_record(value.type, type)) return value;
  if (!can_convert(value.type, type)) {
    throw Fault(Kind::type, where, "cannot cast {} to {}", quoted(value.type), quoted(type));
  }
  return converted(cx, value, type);
}

ir::Expr truth_of(Context& cx, const Value& value, Location where) {
  if (is_emulated(value.type)) return ir::truth(converted(cx, value, cx.types.basic(BasicType::bool_)).expr);
  if (!is_scalar(value.type)) {
    throw Fault(Kind::type, where, "a condition must be a number or a pointer, not {}", quoted(value.type));
  }
  return ir::truth(separable(cx, value));
}

}  // namespace accsh::sema
