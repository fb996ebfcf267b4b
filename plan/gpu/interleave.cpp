#include "plan/gpu/interleave.hpp"

#include <algorithm>

#include "analysis/points_to.hpp"
#include "ir/exposure.hpp"
#include "plan/bounds/range_test.hpp"
#include "plan/gpu/folds.hpp"

namespace accsh::plan {
namespace {

/// The registers that point into one array, and how the code uses them.
class ArrayUses {
 public:
  ArrayUses(const Block& code, Variable* array) : array_(array), pointers_{array} {
    for (std::size_t known = 0; std::exchange(known, pointers_.size()) != pointers_.size();) {
      ir::walk(code, [&](const Stmt& stmt) {
        const auto* assign = stmt.as<ir::Assign>();
        if (assign != nullptr && points_in(assign->value)) pointers_.insert(assign->variable);
      });
    }
    ir::walk(code, [&](const Stmt& stmt) { scan(stmt); });
  }

  [[nodiscard]] bool points_in(const Expr& pointer) const {
    if (pointer->op == Op::offset) return points_in(pointer->operands[0]);
    return pointer->op == Op::read && pointers_.contains(pointer->variable());
  }

  /// The size of every access; 0 if there is no such size, or a pointer is used in another way.
  [[nodiscard]] std::int64_t element() const { return is_plain_ && sizes_.size() == 1 ? *sizes_.begin() : 0; }

 private:
  void scan(const Stmt& stmt) {
    const auto* assign = stmt.as<ir::Assign>();
    const auto* store = stmt.as<ir::Store>();
    if (assign != nullptr && assign->variable != array_ && pointers_.contains(assign->variable)) {
      is_plain_ = is_plain_ && points_in(assign->value) && !assign->variable->in_memory();
      return scan_address(assign->value);
    }
    ir::for_each_target(stmt, [&](Variable* target) {
      is_plain_ = is_plain_ && (target == array_ || !pointers_.contains(target));
    });
    if (store == nullptr) return ir::for_each_operand(stmt, [&](const Expr& operand) { scan(operand); });
    scan_access(store->address, store->value->type, store->access);
    scan(store->value);
  }

  void scan(const Expr& expr) {
    if (expr->op == Op::load) return scan_access(expr->operands[0], expr->type, expr->access());
    if (expr->op == Op::read && pointers_.contains(expr->variable())) is_plain_ = false;
    const bool only_tests =
        expr->op == Op::readable || expr->op == Op::writable || ir::forgets_pointers(*expr);
    for (const Expr& operand : expr->operands) {
      const Expr converted = only_tests ? ir::converted_pointer(operand) : nullptr;
      only_tests ? scan_address(converted ? converted : operand) : scan(operand);
    }
  }

  void scan_address(const Expr& address) {
    if (!points_in(address)) return scan(address);
    if (address->op != Op::offset) return;
    scan_address(address->operands[0]);
    scan(address->operands[1]);
  }

  void scan_access(const Expr& address, Scalar type, const ir::Access& access) {
    if (points_in(address)) {
      sizes_.insert(size_of(type));
      is_plain_ = is_plain_ && access.align == size_of(type);
    }
    scan_address(address);
  }

  Variable* array_;
  VariableSet pointers_;
  std::set<std::int64_t> sizes_;
  bool is_plain_ = true;
};

void interleave(Lowering& lowering, const Lowering::PrivateArray& array) {
  const ArrayUses uses(lowering.body(), array.pointer);
  const std::int64_t element = uses.element();
  if (element == 0) return;
  const Expr start = ir::read(array.pointer);
  const Expr lane = ir::binary(Op::bit_and, lowering.thread(), i64(warp - 1));
  const auto moved = [&](const Expr& address) {
    const Expr bytes = multiply(subtract(wide(address), wide(start)), i64(warp));
    return ir::offset(start, add(bytes, multiply(lane, subtract(i64(element), array.share))));
  };
  const auto unchecked = [](ir::Access access) {
    access.is_checked = false;
    return access;
  };
  // An access that would fault is left as it is, and does.
  const auto is_inside = [&](const Expr& address, const ir::Access& access) {
    return access.is_checked && lowering.has_checks ? can_access(address, i64(element), access.align, true)
                                                    : i32(1);
  };
  ir::rewrite(lowering.body(), [&](const Expr& node) -> Expr {
    if (node->op != Op::load || !uses.points_in(node->operands[0])) return nullptr;
    const Expr& address = node->operands[0];
    return ir::select(is_inside(address, node->access()),
                      ir::load(node->type, moved(address), unchecked(node->access())), node);
  });
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    auto* store = stmt.as<ir::Store>();
    if (store == nullptr || !uses.points_in(store->address)) return out.append(std::move(stmt));
    store->address = out.keep(store->address);
    store->value = out.keep(store->value);
    const ir::Store inside{moved(store->address), store->value, unchecked(store->access)};
    out.emit(ir::If{is_inside(store->address, store->access), {{inside, out.where()}}, {stmt}});
  });
}

}  // namespace

void interleave_private_arrays(Lowering& lowering) {
  if (lowering.threads() % warp != 0) return;
  for (const Lowering::PrivateArray& array : lowering.private_arrays) interleave(lowering, array);
}

}  // namespace accsh::plan
