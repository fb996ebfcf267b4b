#include "plan/bounds/range_test.hpp"

#include <algorithm>

namespace accsh::plan {

Expr can_access(const Expr& pointer, const Expr& size, std::uint32_t align, bool for_writing) {
  const Expr is_inside = ir::accessible(pointer, size, for_writing);
  return align == 1 ? is_inside
                    : both(is_inside, equal(ir::binary(Op::bit_and, wide(pointer), i64(align - 1)), i64(0)));
}

Expr Conjunction::safe(const Expr& expr) {
  return ir::rewrite(expr, [&](const Expr& node) -> Expr {
    const bool divides = std::holds_alternative<const Site*>(node->detail);
    if (node->op != Op::load && !divides) return nullptr;
    if (const auto found = kept_.find(node); found != kept_.end()) return found->second;
    Expr guarded = node;
    if (divides) {
      require(ir::truth(node->operands[1]));
    } else if (ir::Access access = node->access(); access.is_checked) {
      require_access(node->operands[0], i64(size_of(node->type)), access.align, false);
      access.is_checked = false;
      guarded = ir::load(node->type, node->operands[0], access);
    }
    return kept_[node] = out_.keep(ir::select(holds_, guarded, ir::number(node->type, 0)));
  });
}

Expr Conjunction::keep(const Expr& expr) {
  Expr value = safe(expr);
  if (value->operands.empty() && (value->op != Op::read || !value->variable()->in_memory())) return value;
  Expr& kept = kept_[value];
  if (!kept) kept = out_.keep(value);
  return kept;
}

void Conjunction::require(const Expr& test) {
  const Expr value = safe(test);
  if (ir::constant_of(value) == 1 || !required_.insert(value).second) return;
  holds_ = out_.keep(both(holds_, value));
}

void Conjunction::require_access(const Expr& pointer, const Expr& size, std::uint32_t align,
                                 bool for_writing) {
  require(can_access(pointer, size, align, for_writing));
}

}  // namespace accsh::plan
