#include "sema/sequencing.hpp"

#include "ir/build.hpp"
#include "sema/arithmetic.hpp"
#include "sema/atomic_objects.hpp"
#include "sema/conversions.hpp"
#include "sema/emulated_numbers.hpp"
#include "sema/expressions.hpp"

namespace accsh::sema {
namespace {

using grammar::BinaryOp;
using grammar::UnaryOp;

/// An operand that runs only sometimes: its value, and the statements that come before that.
struct Arm {
  ir::Block effects;
  Value value;
};

Arm lower_arm(Context& cx, const grammar::Expr& expr, Use use) {
  Arm arm;
  arm.effects = cx.out().capture([&] { arm.value = value_of(cx, lower(cx, expr, use), expr.where); });
  return arm;
}

/// One step of a chain of `&&` or `||`.
ir::Expr short_circuit(Context& cx, const ir::Expr& left, const grammar::Operation& operation, Use use) {
  const bool is_and = operation.op == BinaryOp::logical_and;
  ir::Expr right;
  ir::Block effects =
      cx.out().capture([&] { right = truth_of(cx, lower_value(cx, *operation.right), operation.where); });
  if (const auto known = ir::constant_of(left)) {
    if ((*known != 0) != is_and) return left;
    cx.out().append(std::move(effects));
    return right;
  }
  if (effects.empty()) return is_and ? ir::logical_and(left, right) : ir::logical_or(left, right);

  ir::Expr result = left;
  if (use == Use::value) {
    ir::Variable* outcome = cx.out().temporary(Scalar::i32);
    cx.out().emit(ir::Assign{outcome, left});
    effects.emplace_back(ir::Assign{outcome, right}, cx.out().where);
    result = ir::read(outcome);
  }
  cx.out().emit(ir::If{is_and ? result : ir::logical_not(result), std::move(effects), {}});
  return result;
}

Operand lower_commas(Context& cx, const grammar::Binary& binary, Use use) {
  const grammar::Expr* last = binary.first;
  for (const grammar::Operation& operation : binary.rest) {
    lower(cx, *last, Use::effect);
    last = operation.right;
  }
  return rvalue(value_of(cx, lower(cx, *last, use), last->where));
}

const Type* common_pointer(Context& cx, const Value& a, const Value& b, Location where) {
  if (is_null_constant(b) && is_pointer(a.type)) return a.type;
  if (is_null_constant(a) && is_pointer(b.type)) return b.type;
  const bool both = is_pointer(a.type) && is_pointer(b.type);
  if (!both || !similar_targets(a.type->element, b.type->element)) {
    cx.warn(Kind::type, where, "the two results of '?:' have the types {} and {}", quoted(a.type),
            quoted(b.type));
    return both ? cx.types.of(Scalar::ptr) : is_pointer(a.type) ? a.type : b.type;
  }
  const Type* x = a.type->element;
  const Type* y = b.type->element;
  const Type* target = is_void(x) ? x : is_void(y) ? y : composite(y, x);
  return cx.types.pointer_to(cx.types.qualified_like(cx.types.qualified_like(target, x), y));
}

/// C11 6.5.15. As in GNU C, one void result makes the whole void.
const Type* conditional_type(Context& cx, const Value& a, const Value& b, Location where) {
  const auto is_address = [](const Value& value) {
    return is_pointer(value.type) || is_integral(value.type);
  };
  if (is_void(a.type) || is_void(b.type)) return cx.types.void_type();
  if (is_arithmetic(a.type) && is_arithmetic(b.type)) return cx.types.common(a.type, b.type);
  if (is_any_number(a.type) && is_any_number(b.type)) return common_with_int128(cx, a.type, b.type);
  if (is_record(a.type) && ir::is_same_record(a.type->record, b.type->record)) return a.type;
  if (is_address(a) && is_address(b)) return common_pointer(cx, a, b, where);
  throw Fault(Kind::type, where, "the two results of '?:' have the types {} and {}, which do not mix",
              quoted(a.type), quoted(b.type));
}

void convert_arm(Context& cx, Arm& arm, const Type* type) {
  if (!is_scalar(type) && !is_emulated(type)) return;
  arm.effects = cx.out().capture([&] {
    cx.out().append(std::move(arm.effects));
    arm.value = converted(cx, arm.value, type);
  });
}

/// The value of either arm; of a struct, its address.
ir::Expr choose(Context& cx, const ir::Expr& condition, Arm& then, Arm& otherwise) {
  if (const auto known = ir::constant_of(condition)) {
    Arm& taken = *known != 0 ? then : otherwise;
    cx.out().append(std::move(taken.effects));
    return taken.value.expr;
  }
  if (then.effects.empty() && otherwise.effects.empty()) {
    return ir::select(condition, then.value.expr, otherwise.value.expr);
  }
  ir::Variable* result = cx.out().temporary(then.value.expr->type);
  for (Arm* arm : {&then, &otherwise})
    arm->effects.emplace_back(ir::Assign{result, arm->value.expr}, cx.out().where);
  cx.out().emit(ir::If{condition, std::move(then.effects), std::move(otherwise.effects)});
  return ir::read(result);
}

Operand finish_assignment(Context& cx, const Operand& target, Value value, Use use) {
  if (use == Use::value) value.expr = cx.out().spill(value.expr);
  store(cx, target, value);
  return use == Use::value ? rvalue(as_stored(cx, target, value)) : nothing(cx);
}

}  // namespace

Operand lower_binary(Context& cx, const grammar::Binary& binary, Use use) {
  if (binary.rest.front().op == BinaryOp::comma) return lower_commas(cx, binary, use);
  Value result = lower_value(cx, *binary.first);
  for (const grammar::Operation& operation : binary.rest) {
    if (operation.op == BinaryOp::logical_and || operation.op == BinaryOp::logical_or) {
      const Use step_use = &operation == &binary.rest.back() ? use : Use::value;
      result = {cx.types.int_type(),
                short_circuit(cx, truth_of(cx, result, operation.where), operation, step_use)};
    } else {
      const Value right = lower_value(cx, *operation.right);
      result = apply(cx, operation.op, result, right, operation.where, operation.right);
    }
    result.expr = cx.out().shallow(std::move(result.expr));
  }
  return rvalue(result);
}

Operand lower_conditional(Context& cx, const grammar::Conditional& choice, Location where, Use use) {
  Arm then;
  ir::Expr condition;
  if (choice.then) {
    condition = lower_condition(cx, *choice.condition);
    then = lower_arm(cx, *choice.then, use);
  } else {
    then.value = lower_value(cx, *choice.condition);
    if (is_scalar(then.value.type)) then.value.expr = cx.out().spill(then.value.expr);
    condition = truth_of(cx, then.value, where);
  }
  Arm otherwise = lower_arm(cx, *choice.otherwise, use);
  const Type* type = conditional_type(cx, then.value, otherwise.value, where);
  if (is_void(type) || use == Use::effect) {
    cx.out().emit(ir::If{condition, std::move(then.effects), std::move(otherwise.effects)});
    return nothing(cx);
  }
  convert_arm(cx, then, type);
  convert_arm(cx, otherwise, type);
  Value result{type, choose(cx, condition, then, otherwise), then.value.access};
  if (!result.access.site) result.access.site = otherwise.value.access.site;
  result.access.align = std::min(result.access.align, otherwise.value.access.align);
  return rvalue(result);
}

Operand lower_target(Context& cx, const grammar::Expr& expr) {
  Operand target = lower(cx, expr);
  check_modifiable(target, expr);
  return target;
}

Value compounded(Context& cx, const grammar::Assign& assign, const Value& old, const Value& right,
                 const Type* type, Location where) {
  return assigned(cx, apply(cx, assign.op, old, right, where, assign.value), type, where,
                  "in this assignment");
}

Operand lower_assignment(Context& cx, const grammar::Assign& assign, Location where, Use use) {
  const Operand target = lower_target(cx, *assign.target);
  Value right = lower_value(cx, *assign.value);
  if (assign.is_compound && target.type->is_atomic) {
    if (is_scalar(right.type)) right.expr = cx.out().spill(right.expr);
    const auto change = [&](const Value& old) {
      return compounded(cx, assign, old, right, target.type, where);
    };
    return rvalue(update_atomic_object(cx, target, change, where).after);
  }
  const Value value = assign.is_compound
                          ? compounded(cx, assign, value_of(cx, target, where), right, target.type, where)
                          : assigned(cx, right, target.type, where, "in this assignment");
  return finish_assignment(cx, target, value, use);
}

bool is_increment(UnaryOp op) { return op >= UnaryOp::pre_increment && op <= UnaryOp::post_decrement; }
bool is_postfix(UnaryOp op) { return op == UnaryOp::post_increment || op == UnaryOp::post_decrement; }

Value incremented(Context& cx, UnaryOp op, const Value& old, const Type* type, Location where) {
  const bool goes_up = op == UnaryOp::pre_increment || op == UnaryOp::post_increment;
  if (!is_scalar(type) && !is_emulated(type))
    throw Fault(Kind::type, where, "'{}' cannot be applied to {}", goes_up ? "++" : "--", quoted(type));
  const Value one{cx.types.int_type(), ir::i32(1)};
  return converted(cx, apply(cx, goes_up ? BinaryOp::add : BinaryOp::subtract, old, one, where), type);
}

Operand lower_increment(Context& cx, const grammar::Unary& unary, Location where, Use use) {
  const Operand target = lower_target(cx, *unary.operand);
  if (target.type->is_atomic) {
    const auto change = [&](const Value& old) { return incremented(cx, unary.op, old, target.type, where); };
    const AtomicChange step = update_atomic_object(cx, target, change, where);
    return rvalue(is_postfix(unary.op) ? step.before : step.after);
  }
  Value old = value_of(cx, target, where);
  if (use == Use::effect || !is_postfix(unary.op)) {
    return finish_assignment(cx, target, incremented(cx, unary.op, old, target.type, where), use);
  }
  old.expr = cx.out().spill(old.expr);
  store(cx, target, incremented(cx, unary.op, old, target.type, where));
  return rvalue(old);
}

}  // namespace accsh::sema
