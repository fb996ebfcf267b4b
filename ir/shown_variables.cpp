#include "ir/shown_variables.hpp"

#include <algorithm>

#include "ir/walk.hpp"

namespace accsh::ir {
namespace {

/// A partial result of a reduction has no meaning to the program, and to read a volatile is an effect.
bool is_shown(const Variable& variable) {
  const Scalar type = variable.scalar;
  return (is_integer(type) || type == Scalar::f32 || type == Scalar::f64) && !variable.name.empty() &&
         variable.where && !variable.is_accumulator &&
         (variable.type == nullptr || !variable.type->is_volatile);
}

class ShownFinder {
 public:
  void block(const Block& code) {
    const std::size_t outer = in_scope_.size();
    for (const Stmt& stmt : code) {
      Variables read = read_by(stmt);
      if (const auto* assign = stmt.as<Assign>()) note_indices(*assign, read);
      if (!read.empty()) shown[&stmt] = std::move(read);
      for_each_block(stmt, [&](const Block& inner) { block(inner); });
    }
    in_scope_.resize(outer);
  }

  ShownVariables shown;

 private:
  using Variables = std::vector<const Variable*>;

  [[nodiscard]] Variables read_by(const Stmt& stmt) const {
    Variables read;
    const auto add = [&](const Variable* variable) {
      if (is_shown(*variable) && read.size() < most_shown_variables &&
          std::ranges::count(read, variable) == 0)
        read.push_back(variable);
    };
    // What an atomic update stores is computed from a register that is set only after its check.
    const auto* atomic = stmt.as<Atomic>();
    for_each_operand(stmt, [&](const Expr& operand) {
      walk_nodes(operand, [&](const Node& node) {
        if (node.op != Op::read || (atomic != nullptr && node.variable() == atomic->previous)) return;
        const auto behind = indices_behind_.find(node.variable());
        if (behind == indices_behind_.end()) return add(node.variable());
        for (const Variable* index : behind->second) {
          if (std::ranges::count(in_scope_, index) != 0) add(index);
        }
      });
    });
    return read;
  }

  void note_indices(const Assign& assign, const Variables& read) {
    if (assign.variable->name.empty()) {
      Variables& indices = indices_behind_[assign.variable] = read;
      std::erase_if(indices, [](const Variable* each) { return !each->is_loop_index; });
    }
    if (!assign.variable->is_loop_index || std::ranges::count(in_scope_, assign.variable) != 0) return;
    in_scope_.push_back(assign.variable);
    walk_nodes(assign.value, [&](const Node& node) {
      if (node.op == Op::read && node.variable()->name.empty())
        indices_behind_[node.variable()] = {assign.variable};
    });
  }

  Variables in_scope_;  ///< The indices that have been set for the present iterations.
  std::unordered_map<const Variable*, Variables> indices_behind_;  ///< For each temporary.
};

}  // namespace

ShownVariables find_shown_variables(const Block& code) {
  ShownFinder finder;
  finder.block(code);
  return std::move(finder.shown);
}

bool only_fails(const Block& arm) {
  const auto* call = arm.size() == 1 ? arm.front().as<Call>() : nullptr;
  return call != nullptr && call->builtin != nullptr && call->builtin->kind == Builtin::Kind::fatal;
}

}  // namespace accsh::ir
