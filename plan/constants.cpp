#include "plan/constants.hpp"

#include <algorithm>

#include "plan/effects.hpp"
#include "plan/range_test.hpp"

namespace accsh::plan {

std::vector<std::uint32_t> size_arguments(const Kernel& kernel) {
  std::multimap<Variable*, Expr> definitions;
  std::vector<Expr> pending;
  ir::walk(kernel.body, [&](const Stmt& stmt) {
    if (const auto* assign = stmt.as<ir::Assign>()) definitions.emplace(assign->variable, assign->value);
    if (const auto* loop = stmt.as<ir::For>()) pending.push_back(loop->end);
  });
  ir::walk_nodes(kernel.body, [&](const ir::Node& node) {
    if (node.op == Op::offset) pending.push_back(node.operands[1]);
  });

  VariableSet sizes;
  while (!pending.empty()) {
    const Expr next = std::move(pending.back());
    pending.pop_back();
    ir::walk_nodes(next, [&](const ir::Node& node) {
      if (node.op != Op::read || !is_integer(node.type) || !sizes.insert(node.variable()).second) return;
      for (auto [each, end] = definitions.equal_range(node.variable()); each != end; ++each)
        pending.push_back(each->second);
    });
  }
  std::vector<std::uint32_t> arguments;
  for (Variable* parameter : kernel.parameters) {
    if (sizes.contains(parameter) && std::ranges::count(kernel.switches, parameter->index) == 0)
      arguments.push_back(parameter->index);
  }
  return arguments;
}

void propagate_constants(Block& body) {
  const Effects effects(body);
  std::map<Variable*, Expr> values;
  const auto value_of = [&](const Expr& node) -> Expr {
    const auto found = node->op == Op::read ? values.find(node->variable()) : values.end();
    return found != values.end() ? found->second : nullptr;
  };
  bool may_have_jumped = false;
  for (Stmt& stmt : body) {
    Block one{std::move(stmt)};
    if (!values.empty()) ir::rewrite(one, value_of);
    stmt = std::move(one[0]);
    may_have_jumped = may_have_jumped || ir::contains<ir::Goto, ir::Switch, ir::Label>(stmt);
    const auto* assign = stmt.as<ir::Assign>();
    if (assign == nullptr || may_have_jumped || assign->variable->in_memory() ||
        effects.assignments(assign->variable) != 1)
      continue;
    const Expr& value = assign->value;
    if (value->op == Op::constant || is_argument(value)) values[assign->variable] = value;
  }
}

}  // namespace accsh::plan
