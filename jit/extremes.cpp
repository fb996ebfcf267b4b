#include "jit/extremes.hpp"

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "jit/emitter.hpp"

namespace accsh::jit {
namespace {

bool is_read_of(const ir::Expr& expr, const ir::Variable* variable) {
  return expr->op == ir::Op::read && expr->variable() == variable;
}

std::optional<Extreme> extreme_of([[maybe_unused]] bool is_maximum, const ir::Expr& other,
                                  const ir::Variable* most) {
  const bool is_real = most->scalar == Scalar::f32 || most->scalar == Scalar::f64;
  if (!most->is_accumulator || !is_real || other->type != most->scalar || mentions(other, most))
    return std::nullopt;
#if LLVM_VERSION_MAJOR >= 21
  return Extreme{is_maximum ? llvm::Intrinsic::maximumnum : llvm::Intrinsic::minimumnum, other};
#else
  return std::nullopt;
#endif
}

/// `most` becomes `other` if `test` holds.
std::optional<Extreme> extreme_in_test(const ir::Expr& test, const ir::Expr& other,
                                       const ir::Variable* most) {
  if (test->op != ir::Op::less && test->op != ir::Op::less_equal) return std::nullopt;
  const bool is_maximum = is_read_of(test->operands[0], most);
  if (!is_read_of(test->operands[is_maximum ? 0 : 1], most) ||
      !ir::same(test->operands[is_maximum ? 1 : 0], other))
    return std::nullopt;
  return extreme_of(is_maximum, other, most);
}

}  // namespace

std::optional<Extreme> extreme_in(const ir::Assign& stmt) {
  const ir::Node& value = *stmt.value;
  if (value.op == ir::Op::select && is_read_of(value.operands[2], stmt.variable))
    return extreme_in_test(value.operands[0], value.operands[1], stmt.variable);
  const std::string_view name = value.op == ir::Op::math ? value.builtin()->name.substr(0, 4) : "";
  if (name != "fmax" && name != "fmin") return std::nullopt;
  const bool is_first = is_read_of(value.operands[0], stmt.variable);
  if (!is_read_of(value.operands[is_first ? 0 : 1], stmt.variable)) return std::nullopt;
  return extreme_of(name == "fmax", value.operands[is_first ? 1 : 0], stmt.variable);
}

std::optional<ir::Assign> as_extreme(const ir::If& stmt) {
  const auto* step =
      stmt.then.size() == 1 && stmt.otherwise.empty() ? stmt.then[0].as<ir::Assign>() : nullptr;
  if (step == nullptr || !extreme_in_test(stmt.condition, step->value, step->variable)) return std::nullopt;
  return ir::Assign{step->variable, ir::select(stmt.condition, step->value, ir::read(step->variable))};
}

}  // namespace accsh::jit
