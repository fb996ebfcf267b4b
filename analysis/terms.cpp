#include "analysis/terms.hpp"

namespace accsh::analysis {

Expr both(const Expr& a, const Expr& b) {
  if (ir::constant_of(a) == 1 || ir::constant_of(b) == 0) return b;
  if (ir::constant_of(b) == 1 || ir::constant_of(a) == 0) return a;
  return ir::binary(Op::bit_and, a, b);
}

Expr either(const Expr& a, const Expr& b) {
  if (ir::constant_of(a) == 1 || ir::constant_of(b) == 1) return i32(1);
  return ir::binary(Op::bit_or, a, b);
}

std::size_t SameExpr::operator()(const Expr& expr) const {
  constexpr std::size_t multiplier = 0x9E37'79B9'7F4A'7C15;
  auto hash = static_cast<std::size_t>(expr->op);
  if (const auto* number = std::get_if<std::int64_t>(&expr->detail))
    hash += static_cast<std::size_t>(*number);
  if (const auto* variable = std::get_if<Variable*>(&expr->detail))
    hash += reinterpret_cast<std::size_t>(*variable);
  for (const Expr& operand : expr->operands) hash = hash * multiplier + (*this)(operand);
  return hash;
}

std::pair<Expr, Expr> split_address(Expr address) {
  Expr distance = i64(0);
  for (; address->op == Op::offset; address = Expr(address->operands[0]))
    distance = add(address->operands[1], distance);
  return {address, distance};
}

bool can_fault(const Expr& expr) {
  return ir::any_node(expr, [](const ir::Node& node) { return can_fault(node); });
}

}  // namespace accsh::analysis
