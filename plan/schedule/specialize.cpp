#include "plan/schedule/specialize.hpp"

#include <algorithm>

#include "analysis/dataflow.hpp"

namespace accsh::plan {

void for_each_size(const Block& body, const std::function<void(const ir::Node&)>& visit) {
  const Dataflow dataflow(body);
  std::vector<Expr> pending;
  ir::walk(body, [&](const Stmt& stmt) {
    if (const auto* loop = stmt.as<ir::For>()) pending.push_back(loop->end);
  });
  ir::walk_nodes(body, [&](const ir::Node& node) {
    if (node.op == Op::offset) pending.push_back(node.operands[1]);
  });

  VariableSet sizes;
  while (!pending.empty()) {
    const Expr next = std::move(pending.back());
    pending.pop_back();
    ir::walk_nodes(next, [&](const ir::Node& node) {
      if (!is_integer(node.type)) return;
      visit(node);
      if (node.op != Op::read || !sizes.insert(node.variable()).second) return;
      for (const Stmt* definition : dataflow.definitions(node.variable())) {
        if (const auto* assign = definition->as<ir::Assign>()) pending.push_back(assign->value);
      }
    });
  }
}

std::vector<std::uint32_t> size_arguments(const Kernel& kernel) {
  VariableSet sizes;
  for_each_size(kernel.body, [&](const ir::Node& node) {
    if (node.op == Op::read) sizes.insert(node.variable());
  });
  std::vector<std::uint32_t> arguments;
  for (Variable* parameter : kernel.parameters) {
    if (sizes.contains(parameter) && std::ranges::count(kernel.switches, parameter->index) == 0)
      arguments.push_back(parameter->index);
  }
  return arguments;
}

void propagate_constants(Block& body, ir::Arena& arena) {
  const Dataflow dataflow(body);
  std::map<Variable*, Expr> values;
  const auto value_of = [&](const Expr& node) -> Expr {
    const auto found = node->op == Op::read ? values.find(node->variable()) : values.end();
    return found != values.end() ? found->second : nullptr;
  };
  // The best version of a loop stands in the first branch of its test.
  const std::function<void(const Block&)> scan = [&](const Block& code) {
    for (const Stmt& stmt : code) {
      if (const auto* branch = stmt.as<ir::If>()) scan(branch->then);
      const auto* assign = stmt.as<ir::Assign>();
      if (assign == nullptr || dataflow.sole_definition(assign->variable) != &stmt) continue;
      const Expr value = ir::rewrite(assign->value, value_of);
      if (value->op == Op::constant || is_argument(value)) values[assign->variable] = value;
    }
  };
  scan(body);
  ir::rewrite(body, value_of);
  drop_dead_branches(body, arena);
}

}  // namespace accsh::plan
