#include "grammar/entry.hpp"

#include <type_traits>

namespace accsh::grammar {
namespace {

/// The statement that ends where this one does, or null.
const Stmt* last_part(const Stmt& stmt) {
  return std::visit(
      []<typename Node>(const Node& node) -> const Stmt* {
        if constexpr (std::is_same_v<Node, If>) {
          return node.otherwise;
        } else if constexpr (requires { node.body; } && !std::is_same_v<Node, DoWhile>) {
          return node.body;
        } else {
          return nullptr;
        }
      },
      stmt.node);
}

}  // namespace

bool may_take_else(const Unit& entry) {
  for (const Stmt* stmt = entry.items.empty() ? nullptr : entry.items.back(); stmt != nullptr;
       stmt = last_part(*stmt)) {
    if (const auto* choice = std::get_if<If>(&stmt->node); choice != nullptr && choice->otherwise == nullptr)
      return true;
  }
  return false;
}

bool ends_in_value(const Unit& entry) {
  const auto* last = entry.items.empty() ? nullptr : std::get_if<ExprStmt>(&entry.items.back()->node);
  return last != nullptr && last->is_result;
}

}  // namespace accsh::grammar
