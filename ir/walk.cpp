#include "ir/walk.hpp"

#include <algorithm>

#include "ir/build.hpp"

namespace accsh::ir {
namespace {

// Each of these three serves both a const and a mutable statement.

template <typename S, typename Visit>
void operands(S& stmt, const Visit& visit) {
  const auto each = [&](auto&... exprs) { ((exprs ? visit(exprs) : void()), ...); };
  if (auto* assign = stmt.template as<Assign>()) return each(assign->value);
  if (auto* declare = stmt.template as<Declare>()) return each(declare->size);
  if (auto* store = stmt.template as<Store>()) return each(store->address, store->value);
  if (auto* branch = stmt.template as<If>()) return each(branch->condition);
  if (auto* copy = stmt.template as<Copy>()) return each(copy->to, copy->from, copy->size);
  if (auto* fill = stmt.template as<Fill>()) return each(fill->to, fill->byte, fill->size);
  if (auto* atomic = stmt.template as<Atomic>()) return each(atomic->address, atomic->desired);
  if (auto* loop = stmt.template as<Loop>()) return each(loop->condition);
  if (auto* loop = stmt.template as<For>())
    return each(loop->begin, loop->end, loop->step, loop->test, loop->cannot_wrap);
  if (auto* fold = stmt.template as<Fold>()) return each(fold->value);
  if (auto* choice = stmt.template as<Switch>()) return each(choice->value);
  if (auto* exit = stmt.template as<Return>()) return each(exit->value);
  if (auto* shuffle = stmt.template as<Shuffle>()) return each(shuffle->value);
  if (auto* product = stmt.template as<MatrixMultiply>()) {
    each(product->left[0], product->left[1], product->right);
    for (auto& addend : product->addends) visit(addend);
  }
  if (auto* call = stmt.template as<Call>()) {
    each(call->pointer);
    for (auto& argument : call->arguments) visit(argument);
  }
}

template <typename S, typename Visit>
void blocks(S& stmt, const Visit& visit) {
  const auto each = [&](auto&... parts) { (visit(parts), ...); };
  if (auto* branch = stmt.template as<If>()) return each(branch->then, branch->otherwise);
  if (auto* loop = stmt.template as<Loop>()) return each(loop->init, loop->test, loop->body, loop->step);
  if (auto* loop = stmt.template as<For>()) return each(loop->body);
  if (auto* compute = stmt.template as<Compute>()) return each(compute->body);
  if (auto* data = stmt.template as<Data>()) return each(data->body);
}

template <typename S, typename Visit>
void targets(S& stmt, const Visit& visit) {
  if (auto* assign = stmt.template as<Assign>()) return visit(assign->variable);
  if (auto* atomic = stmt.template as<Atomic>()) return visit(atomic->previous);
  if (auto* loop = stmt.template as<For>()) return visit(loop->counter);
  if (auto* shuffle = stmt.template as<Shuffle>()) return visit(shuffle->result);
  if (auto* fold = stmt.template as<Fold>()) return visit(fold->result);
  if (auto* call = stmt.template as<Call>(); call && call->result) return visit(call->result);
  if (auto* product = stmt.template as<MatrixMultiply>()) {
    for (auto& result : product->results) visit(result);
  }
  if (auto* broadcast = stmt.template as<Broadcast>()) {
    for (auto& variable : broadcast->variables) visit(variable);
  }
}

/// Null if the tree stays as it is, as most of one does.
Expr rewritten(const Expr& expr, const Replace& replace) {
  std::vector<Expr> operands;
  for (std::size_t k = 0; k < expr->operands.size(); ++k) {
    Expr operand = rewritten(expr->operands[k], replace);
    if (!operand || operand == expr->operands[k]) continue;
    if (operands.empty()) operands = expr->operands;
    operands[k] = std::move(operand);
  }
  if (operands.empty()) return replace(expr);
  Expr rebuilt = with_operands(*expr, std::move(operands));
  // What folds to one of its operands has been seen already.
  Expr replacement = rebuilt->op == expr->op ? replace(rebuilt) : nullptr;
  return replacement ? std::move(replacement) : std::move(rebuilt);
}

}  // namespace

void for_each_operand(const Stmt& stmt, const std::function<void(const Expr&)>& visit) {
  operands(stmt, visit);
}
void for_each_operand(Stmt& stmt, const std::function<void(Expr&)>& visit) { operands(stmt, visit); }
void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& visit) { blocks(stmt, visit); }
void for_each_block(Stmt& stmt, const std::function<void(Block&)>& visit) { blocks(stmt, visit); }
void for_each_target(const Stmt& stmt, const std::function<void(Variable*)>& visit) { targets(stmt, visit); }
void for_each_target(Stmt& stmt, const std::function<void(Variable*&)>& visit) { targets(stmt, visit); }

void walk(const Stmt& stmt, const std::function<void(const Stmt&)>& visit) {
  visit(stmt);
  blocks(stmt, [&](const Block& block) { walk(block, visit); });
}

void walk(std::span<const Stmt> code, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : code) walk(stmt, visit);
}

void edit(Block& block, const std::function<void(Stmt&)>& visit) {
  for (Stmt& stmt : block) {
    visit(stmt);
    blocks(stmt, [&](Block& inner) { edit(inner, visit); });
  }
}

void walk_nodes(const Expr& expr, const std::function<void(const Node&)>& visit) {
  visit(*expr);
  for (const Expr& operand : expr->operands) walk_nodes(operand, visit);
}

void walk_nodes(const Stmt& stmt, const std::function<void(const Node&)>& visit) {
  walk(stmt, [&](const Stmt& inner) { operands(inner, [&](const Expr& expr) { walk_nodes(expr, visit); }); });
}

void walk_nodes(const Block& block, const std::function<void(const Node&)>& visit) {
  for (const Stmt& stmt : block) walk_nodes(stmt, visit);
}

bool any_node(const Expr& expr, const std::function<bool(const Node&)>& matches) {
  return matches(*expr) ||
         std::ranges::any_of(expr->operands, [&](const Expr& operand) { return any_node(operand, matches); });
}

bool any_stmt(const Stmt& stmt, const std::function<bool(const Stmt&)>& matches) {
  bool found = matches(stmt);
  blocks(stmt, [&](const Block& block) { found = found || any_stmt(block, matches); });
  return found;
}

bool any_stmt(const Block& block, const std::function<bool(const Stmt&)>& matches) {
  return std::ranges::any_of(block, [&](const Stmt& stmt) { return any_stmt(stmt, matches); });
}

Expr rewrite(const Expr& expr, const Replace& replace) {
  Expr changed = rewritten(expr, replace);
  if (changed) return changed;
  return expr;
}

void rewrite(Block& block, const Replace& replace) {
  edit(block, [&](Stmt& stmt) {
    operands(stmt, [&](Expr& expr) {
      if (Expr changed = rewritten(expr, replace)) expr = std::move(changed);
    });
  });
}

}  // namespace accsh::ir
