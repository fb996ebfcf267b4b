#include "ir/exposure.hpp"

#include "ir/build.hpp"

namespace accsh::ir {

Expr converted_pointer(const Expr& expr) {
  if (expr->op != Op::convert || (expr->type != Scalar::i64 && expr->type != Scalar::u64)) return nullptr;
  const Expr& operand = expr->operands[0];
  return operand->type == Scalar::ptr ? operand : converted_pointer(operand);
}

bool forgets_pointers(const Node& node) {
  constexpr std::int64_t page_size = 4096;
  if (node.op == Op::subtract)
    return converted_pointer(node.operands[0]) && converted_pointer(node.operands[1]);
  if (node.op != Op::bit_and || !converted_pointer(node.operands[0])) return false;
  const std::int64_t mask = constant_of(node.operands[1]).value_or(-1);
  return mask >= 0 && mask < page_size;
}

Expr forgotten_pointer(const Node& node, const Expr& operand) {
  return forgets_pointers(node) ? converted_pointer(operand) : nullptr;
}

}  // namespace accsh::ir
