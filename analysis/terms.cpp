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
