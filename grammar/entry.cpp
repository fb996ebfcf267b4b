#include "grammar/entry.hpp"

#include <algorithm>
#include <type_traits>

#include "grammar/directive_syntax.hpp"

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

/// Whether the statement is this directive, and names nothing that it applies to.
bool is_bare(const Stmt* stmt, std::string_view name) {
  const auto* found = std::get_if<DirectiveStmt>(&stmt->node);
  if (found == nullptr || found->directive->name != name || found->directive->argument != nullptr)
    return false;
  const auto is_list = [](const Clause& clause) {
    return clause.name == "to" || clause.name == "enter" || clause.name == "link";
  };
  return std::ranges::none_of(found->directive->clauses, is_list);
}

}  // namespace

bool awaits_declarations(const Unit& entry) {
  const auto count = [&](std::string_view name) {
    return std::ranges::count_if(entry.items, [&](const Stmt* item) { return is_bare(item, name); });
  };
  return (!entry.items.empty() && is_bare(entry.items.back(), "routine")) ||
         count("declare target") + count("begin declare target") > count("end declare target");
}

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
