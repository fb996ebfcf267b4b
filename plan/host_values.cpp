#include "plan/host_values.hpp"

#include "plan/effects.hpp"

namespace accsh::plan {

HostValues::HostValues(const Block& kernel, const VariableMap& host_copies, Emitter& host)
    : host_(host), locals_(declared(kernel)) {
  const Effects effects(kernel);
  // Once the kernel has set a variable of the host's, the host's value no longer stands for it.
  for (Variable* variable : effects.assigned_outside()) locals_.insert(variable);
  for (const Stmt& stmt : kernel) {
    // After a jump, an assignment may have been skipped.
    if (ir::contains<ir::Goto, ir::Switch>(stmt) && !stmt.is<ir::For>() && has_exit({stmt})) break;
    const auto* assign = stmt.as<ir::Assign>();
    if (assign == nullptr || assign->variable->in_memory() || effects.assignments(assign->variable) != 1)
      continue;
    if (const auto copy = host_copies.find(assign->variable); copy != host_copies.end()) {
      definitions_[assign->variable] = {ir::read(copy->second), false};
    } else if (is_known(assign->value, true)) {
      definitions_[assign->variable] = {assign->value, is_known(assign->value, false)};
    }
  }
}

bool HostValues::is_known(const Expr& expr, bool may_estimate) const {
  return !ir::any_node(expr, [&](const ir::Node& node) {
    // Floats that are out of range convert differently on each processor.
    const bool is_portable = is_integer(node.type) || (node.type == Scalar::ptr && node.op != Op::convert);
    if (!is_portable && !(may_estimate && is_float(node.type))) return true;
    if (node.op == Op::load || node.op == Op::address || std::holds_alternative<const Site*>(node.detail))
      return true;
    if (node.op != Op::read || !locals_.contains(node.variable())) return false;
    const auto found = definitions_.find(node.variable());
    return found == definitions_.end() || !(found->second.is_exact || may_estimate);
  });
}

Expr HostValues::mirror(const Expr& expr, bool may_estimate) {
  if (!expr || !is_known(expr, may_estimate)) return nullptr;
  return ir::rewrite(expr, [&](const Expr& node) -> Expr {
    if (node->op != Op::read || !locals_.contains(node->variable())) return nullptr;
    Definition& definition = definitions_.at(node->variable());
    if (!definition.mirrored) definition.mirrored = host_.keep(mirror(definition.value, true));
    return definition.mirrored;
  });
}

}  // namespace accsh::plan
