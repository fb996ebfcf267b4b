#include "plan/outline/host_values.hpp"

#include "analysis/mod_ref.hpp"

namespace accsh::plan {

HostValues::HostValues(const Block& kernel, const VariableMap& host_copies, Emitter& host,
                       NodeTest is_current)
    : host_(host), is_current_(std::move(is_current)), locals_(declared(kernel)) {
  // Once the kernel may have set a variable of the host's, the host's value no longer stands for it.
  const ModRef mod_ref(kernel);
  for (Variable* variable : mentioned(kernel)) {
    const bool is_scalar = variable->scalar != Scalar::none;
    if (mod_ref.assignments(variable) != 0 || (is_scalar && mod_ref.takes_address(variable)))
      locals_.insert(variable);
  }
  for (Variable* global : mod_ref.globals_of_callees()) {
    if (global->scalar != Scalar::none && mod_ref.may_write_indirectly(global)) locals_.insert(global);
  }
  // The definitions inside loops are left to the kernel: they would only lengthen its list of arguments.
  const Dataflow dataflow(kernel);
  for (const Stmt& stmt : kernel) {
    const auto* assign = stmt.as<ir::Assign>();
    if (assign == nullptr || dataflow.sole_definition(assign->variable) != &stmt) continue;
    if (const auto copy = host_copies.find(assign->variable); copy != host_copies.end()) {
      definitions_[assign->variable] = {ir::read(copy->second), false};
    } else if (is_known(assign->value, Need::estimate)) {
      definitions_[assign->variable] = {assign->value, is_known(assign->value, Need::exact)};
    }
  }
}

bool HostValues::is_known(const Expr& expr, Need need) const {
  return !ir::any_node(expr, [&](const ir::Node& node) {
    // Floats that are out of range convert differently on each processor.
    const bool is_portable = is_integer(node.type) || (node.type == Scalar::ptr && node.op != Op::convert);
    if (!is_portable && !(need == Need::estimate && is_float(node.type))) return true;
    if (need != Need::test && (can_fault(node) || node.op == Op::address)) return true;
    if (!names_variable(node) || !locals_.contains(node.variable()))
      return need != Need::estimate && is_current_ && !is_current_(node);
    const auto found = definitions_.find(node.variable());
    return node.op == Op::address || found == definitions_.end() ||
           !(found->second.is_exact || need == Need::estimate);
  });
}

Expr HostValues::mirror(const Expr& expr, Need need) {
  if (!expr || !is_known(expr, need)) return nullptr;
  return ir::rewrite(expr, [&](const Expr& node) -> Expr {
    if (node->op != Op::read || !locals_.contains(node->variable())) return nullptr;
    Definition& definition = definitions_.at(node->variable());
    if (!definition.mirrored) definition.mirrored = host_.keep(mirror(definition.value, Need::estimate));
    return definition.mirrored;
  });
}

}  // namespace accsh::plan
