#include "plan/bounds/gather_checks.hpp"

#include <algorithm>

#include "analysis/nest.hpp"
#include "plan/bounds/range_test.hpp"

namespace accsh::plan {
namespace {

Expr unchecked_load(const ir::Node& load, const Expr& address) {
  ir::Access access = load.access();
  access.is_checked = false;
  return ir::load(load.type, address, access);
}

bool is_checked_load(const ir::Node& node) { return node.op == Op::load && node.access().is_checked; }

/// If the statement is one checked access, takes its check out and gives that.
Expr take_check(Stmt& stmt) {
  if (auto* assign = stmt.as<ir::Assign>(); assign != nullptr && is_checked_load(*assign->value)) {
    const Expr load = assign->value;
    if (can_fault(load->operands[0])) return nullptr;
    assign->value = unchecked_load(*load, load->operands[0]);
    return can_access(load->operands[0], i64(size_of(load->type)), load->access().align, false);
  }
  auto* store = stmt.as<ir::Store>();
  if (store == nullptr || !store->access.is_checked || can_fault(store->address)) return nullptr;
  store->access.is_checked = false;
  return can_access(store->address, i64(size_of(store->value->type)), store->access.align, true);
}

/// The distance of a load from the start of its array if `is_inside`, else that of some element. An `int`
/// index into an array of known size needs only a minimum.
Expr kept_inside(const ir::Node& load, const Expr& distance, const Expr& is_inside,
                 std::int64_t array_bytes) {
  const std::int64_t size = size_of(load.type);
  const bool is_element = distance->op == Op::multiply && ir::constant_of(distance->operands[1]) == size &&
                          distance->operands[0]->op == Op::convert &&
                          distance->operands[0]->operands[0]->type == Scalar::i32;
  if (!is_element || array_bytes < size) return ir::select(is_inside, distance, i64(0));
  const Expr index = ir::convert(Scalar::u32, distance->operands[0]->operands[0]);
  const Expr last = ir::integer(Scalar::u32, std::min<std::int64_t>(array_bytes / size - 1, INT32_MAX));
  return multiply(wide(minimum(index, last)), i64(size));
}

}  // namespace

void emit_with_one_check(Block statements, Emitter& out) {
  ir::If branch{i32(1), statements, {}};
  for (Stmt& stmt : branch.then) {
    const Expr passes = take_check(stmt);
    if (!passes) return out.append(std::move(statements));
    branch.condition = both(branch.condition, passes);
  }
  branch.otherwise = std::move(statements);
  out.emit(std::move(branch));
}

bool can_defer_checks(ir::For& loop) {
  const bool is_simple = !ir::any_stmt(loop.body, [](const Stmt& stmt) {
    return !stmt.is<ir::Declare, ir::Assign, ir::If>() || has_side_effect(stmt);
  });
  bool has_checks = false;
  bool has_obstacle = !is_simple || (loop.schedule && loop.schedule->is_fallback);
  ir::walk_nodes(loop.body, [&](const ir::Node& node) {
    has_checks = has_checks || is_checked_load(node);
    // A division could fault on a stand-in value, and so hide the true fault.
    has_obstacle = has_obstacle || std::holds_alternative<const Site*>(node.detail) ||
                   (node.op == Op::load && (node.access().is_volatile || node.type == Scalar::ptr)) ||
                   (is_checked_load(node) && !is_argument(split_address(node.operands[0]).first));
  });
  return has_checks && !has_obstacle &&
         std::ranges::none_of(Nest(loop, Nest::Trust::guesses).accesses(), [](const NestAccess& access) {
           return access.access.is_checked && access.is_conditional;
         });
}

void defer_checks(const Lowering& lowering, ir::For fast, ir::For checked, Emitter& out) {
  Block restore;
  for (Variable* variable : ModRef(checked).assigned_outside())
    out.into(restore).emit(ir::Assign{variable, out.keep(ir::read(variable))});

  Variable* is_sound = out.variable(i32(1));
  expand(fast.body, out.arena(), [&](Stmt& stmt, Emitter& at) {
    ir::for_each_operand(stmt, [&](Expr& operand) {
      operand = ir::rewrite(operand, [&](const Expr& node) -> Expr {
        if (!is_checked_load(*node)) return nullptr;
        const auto [array, distance] = split_address(node->operands[0]);
        const auto passes = [&](const Expr& address) {
          return can_access(address, i64(size_of(node->type)), node->access().align, false);
        };
        out.emit(ir::Assign{is_sound, both(ir::read(is_sound), passes(array))});
        const Expr is_inside = at.keep(passes(node->operands[0]));
        at.emit(ir::Assign{is_sound, both(ir::read(is_sound), is_inside)});
        const std::int64_t array_bytes =
            lowering.variant().known_of(array->variable()->index).value.value_or(0);
        return at.keep(
            unchecked_load(*node, ir::offset(array, kept_inside(*node, distance, is_inside, array_bytes))));
      });
    });
    at.append(std::move(stmt));
  });
  out.emit(ir::If{ir::read(is_sound), {{std::move(fast), out.where()}}, {}});
  checked.unroll = 1;
  out.into(restore).emit(std::move(checked));
  out.emit(ir::If{ir::read(is_sound), {}, std::move(restore)});
}

}  // namespace accsh::plan
