// Visits and rewrites the parts of statements and expressions, so that no pass lists their members.
#pragma once

#include <functional>
#include <span>

#include "ir/stmt.hpp"

namespace accsh::ir {

/// Each expression that a statement itself holds, not those of its blocks or of its directive.
void for_each_operand(const Stmt& stmt, const std::function<void(const Expr&)>& visit);
void for_each_operand(Stmt& stmt, const std::function<void(Expr&)>& visit);

/// Each block that a statement itself holds, in the order of their first run.
void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& visit);
void for_each_block(Stmt& stmt, const std::function<void(Block&)>& visit);

/// Each variable that a statement itself sets.
void for_each_target(const Stmt& stmt, const std::function<void(Variable*)>& visit);
void for_each_target(Stmt& stmt, const std::function<void(Variable*&)>& visit);

/// Every statement at any depth, outer before inner.
void walk(const Stmt& stmt, const std::function<void(const Stmt&)>& visit);
void walk(std::span<const Stmt> code, const std::function<void(const Stmt&)>& visit);
void edit(Block& block, const std::function<void(Stmt&)>& visit);

/// Every node of an expression, or of all expressions at any depth of a statement or block.
void walk_nodes(const Expr& expr, const std::function<void(const Node&)>& visit);
void walk_nodes(const Stmt& stmt, const std::function<void(const Node&)>& visit);
void walk_nodes(const Block& block, const std::function<void(const Node&)>& visit);

bool any_node(const Expr& expr, const std::function<bool(const Node&)>& matches);
bool any_stmt(const Stmt& stmt, const std::function<bool(const Stmt&)>& matches);
bool any_stmt(const Block& block, const std::function<bool(const Stmt&)>& matches);

template <typename... T, typename Code>
bool contains(const Code& code) {
  return any_stmt(code, [](const Stmt& stmt) { return stmt.is<T...>(); });
}

/// Rebuilds a tree from its leaves up. `replace` sees each node with its new operands, and gives another
/// expression or null to keep it.
using Replace = std::function<Expr(const Expr&)>;
Expr rewrite(const Expr& expr, const Replace& replace);
void rewrite(Block& block, const Replace& replace);

/// Builds a visitor for `std::visit` from lambdas.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace accsh::ir
