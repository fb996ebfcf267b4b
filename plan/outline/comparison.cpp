#include "plan/outline/comparison.hpp"

#include "analysis/points_to.hpp"
#include "analysis/variables.hpp"
#include "ir/walk.hpp"

namespace accsh::plan {
namespace {

void walk_kernel(const Kernel& kernel, const std::function<void(const Stmt&)>& visit) {
  ir::walk(kernel.body, visit);
  for (const ir::Function* function : kernel.functions) ir::walk(function->body, visit);
}

/// Empty if there is none.
std::string_view obstacle_to_comparison(const Kernel& kernel) {
  std::string_view obstacle;
  VariableSet previous;
  walk_kernel(kernel, [&](const Stmt& stmt) {
    if (calls_kind(stmt, ir::Builtin::Kind::output)) obstacle = "it prints";
    if (calls_kind(stmt, ir::Builtin::Kind::heap)) obstacle = "it allocates memory";
    if (calls_kind(stmt, ir::Builtin::Kind::team_query)) obstacle = "it depends on its teams' numbers";
    if (const auto* atomic = stmt.as<ir::Atomic>()) {
      const Expr& desired = atomic->desired;
      if (desired && desired->op != Op::constant && !mentions(desired, atomic->previous))
        obstacle = "any of its atomic writes may be the last";
      previous.insert(atomic->previous);
      return;
    }
    ir::for_each_operand(stmt, [&](const Expr& operand) {
      if (ir::any_node(operand, [&](const ir::Node& node) {
            return node.op == Op::read && previous.contains(node.variable());
          }))
        obstacle = "it uses the value of an atomic access, which may depend on the order";
    });
  });
  return obstacle;
}

Scalar part_type(Scalar type) { return is_complex(type) ? part_of(type) : type; }

}  // namespace

void prepare_comparison(const Context& context, Kernel& kernel) {
  if (const std::string_view obstacle = obstacle_to_comparison(kernel); !obstacle.empty())
    return context.diagnostics.warning(Kind::differs, kernel.site.where, "this region is not compared: {}",
                                       obstacle);

  std::vector<MemoryUse> uses(kernel.parameters.size() + 1);
  const PointsTo points_to(kernel.body);
  const auto note = [&](const Expr& address, const ir::Access& access, Scalar type, bool is_stored) {
    for (const Object& object : points_to.targets(address)) {
      if (object.kind == Object::Kind::variable) continue;
      const bool is_argument =
          object.kind == Object::Kind::pointee && object.variable->storage == ir::Storage::argument;
      MemoryUse& use = is_argument ? uses[object.variable->index] : uses.back();
      if (is_stored && use.stored.empty() && access.site != nullptr) use.name = access.site->name;
      (is_stored ? use.stored : use.loaded).insert(part_type(type));
    }
  };
  walk_kernel(kernel, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<ir::Store>())
      note(store->address, store->access, store->value->type, true);
    if (const auto* atomic = stmt.as<ir::Atomic>())
      note(atomic->address, atomic->access, atomic->previous->scalar, true);
    if (const auto* copy = stmt.as<ir::Copy>()) {
      for (const Scalar any : {Scalar::u8, Scalar::f32, Scalar::f64})
        note(copy->to, copy->to_access, any, true);
    }
    ir::for_each_operand(stmt, [&](const Expr& operand) {
      ir::walk_nodes(operand, [&](const ir::Node& node) {
        if (node.op == Op::load) note(node.operands[0], node.access(), node.type, false);
      });
    });
  });
  for (const GangReduction& reduction : kernel.reductions) {
    MemoryUse& use = reduction.target->storage == ir::Storage::argument && reduction.what.row_bytes == nullptr
                         ? uses[reduction.target->index]
                         : uses.back();
    use.is_reduced = true;
    if (reduction.what.site != nullptr) use.name = reduction.what.site->name;
    for (const Reduced::Number& number : reduction.what.numbers) use.stored.insert(part_type(number.type));
  }
  kernel.compared = std::move(uses);
  kernel.note_sum = &context.builtin(ir::note_sum_call);
}

}  // namespace accsh::plan
