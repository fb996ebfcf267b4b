#include "analysis/variables.hpp"

#include <algorithm>

#include "ir/directive_parts.hpp"

namespace accsh::analysis {

bool names(const std::vector<ir::Section>& sections, const Variable* variable) {
  return std::ranges::count(sections, variable, &ir::Section::variable) != 0;
}

bool names(const std::vector<ir::Reduction>& reductions, const Variable* variable) {
  return std::ranges::any_of(reductions, [&](const auto& each) { return each.section.variable == variable; });
}

bool mentions(const Expr& expr, const Variable* variable) {
  return ir::any_node(
      expr, [&](const ir::Node& node) { return names_variable(node) && node.variable() == variable; });
}

bool mentions(const Stmt& stmt, const Variable* variable) {
  return ir::any_stmt(stmt, [&](const Stmt& inner) {
    bool found = false;
    ir::for_each_operand(inner, [&](const Expr& expr) { found = found || mentions(expr, variable); });
    ir::for_each_target(inner, [&](const Variable* target) { found = found || target == variable; });
    return found;
  });
}

bool names_thread_local(const Stmt& stmt) {
  bool is_found = false;
  ir::for_each_target(stmt, [&](const Variable* target) { is_found |= target->is_thread_local; });
  ir::for_each_operand(stmt, [&](const Expr& operand) {
    is_found |= ir::any_node(operand, [](const ir::Node& node) {
      return names_variable(node) && node.variable()->is_thread_local;
    });
  });
  return is_found;
}

VariableList mentioned(std::span<const Stmt> code) {
  VariableList list;
  ir::walk(code, [&](const Stmt& stmt) {
    ir::for_each_operand(stmt, [&](const Expr& expr) {
      ir::walk_nodes(expr, [&](const ir::Node& node) {
        if (names_variable(node)) list.add(node.variable());
      });
    });
    ir::for_each_target(stmt, [&](Variable* variable) { list.add(variable); });
  });
  return list;
}

VariableSet declared(const Block& block) {
  VariableSet set;
  ir::walk(block, [&](const Stmt& stmt) {
    const auto* declare = stmt.as<ir::Declare>();
    if (declare != nullptr && declare->variable->storage == ir::Storage::local) set.insert(declare->variable);
  });
  return set;
}

void for_each_evaluated(const Stmt& stmt, const std::function<void(const Expr&)>& visit) {
  ir::for_each_operand(stmt, visit);
  const auto each = [&](const auto&... exprs) { ((exprs ? visit(exprs) : void()), ...); };
  const ir::Overloaded part{[&](const Expr& expr) { each(expr); },
                            [&](const ir::Section& section) {
                              each(section.base, section.holder);
                              for (const ir::Dimension& dimension : section.dimensions)
                                each(dimension.start, dimension.length, dimension.stride);
                            }};
  if (const auto* loop = stmt.as<ir::Loop>(); loop && loop->directive)
    ir::for_each_part(*loop->directive, part);
  if (const auto* loop = stmt.as<ir::For>(); loop && loop->schedule)
    ir::for_each_part(std::as_const(loop->schedule->directive), part);
  if (const auto* compute = stmt.as<ir::Compute>()) ir::for_each_part(*compute->directive, part);
  if (const auto* data = stmt.as<ir::Data>()) ir::for_each_part(*data->directive, part);
}

ReadCounts::ReadCounts(const Block& block) {
  ir::walk_nodes(block, [&](const ir::Node& node) {
    if (node.op == Op::read) ++counts_[node.variable()];
  });
}

int ReadCounts::of(const Variable* variable) const {
  const auto found = counts_.find(variable);
  return found == counts_.end() ? 0 : found->second;
}

}  // namespace accsh::analysis
