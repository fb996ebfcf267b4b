// What a pointer may point to, and whose address escapes.
//
// The analysis follows pointers from variable to variable, and through arguments and results, in any order
// and for all calls at once. Memory is one cell: a pointer that is stored has escaped, and one that is loaded
// may be any that has. Types prove nothing about overlap.
#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "analysis/call_graph.hpp"

namespace accsh::analysis {

/// Memory, as far as the analysis tells it apart.
struct Object {
  enum class Kind : std::uint8_t {
    variable,  ///< That variable's own.
    pointee,   ///< What that pointer, which the code does not declare, points into when the code begins.
    heap,      ///< All that the code allocates.
    loaded,    ///< What a pointer leads to that comes from memory or from an integer.
    anything,  ///< For a variable that is newer than the analysis.
  };

  Kind kind = Kind::anything;
  Variable* variable = nullptr;
  const ir::Type* type = nullptr;  ///< Of a loaded pointer, if it is known.

  auto operator<=>(const Object&) const = default;
};
using Objects = std::set<Object>;

class PointsTo {
 public:
  /// `is_exposed_outside` says whether a pointer may lead to a variable that the code does not declare, when
  /// the code begins. By default, one may to any variable whose address is ever taken.
  explicit PointsTo(const CallGraph& code, VariableTest is_exposed_outside = {});
  explicit PointsTo(std::span<const Stmt> code, VariableTest is_exposed_outside = {});

  [[nodiscard]] Objects targets(const Expr& pointer) const;
  /// All that any of these may point to. It costs no more than one does.
  [[nodiscard]] Objects targets(const std::vector<Expr>& pointers) const;

  [[nodiscard]] bool may_alias(const Object& a, const Object& b) const;
  [[nodiscard]] bool may_alias(const Objects& some, const Objects& others) const;

  /// What the code puts the address of in memory or in an integer, or gives to other code to keep.
  [[nodiscard]] const Objects& escaped() const { return escaped_; }
  /// Those, and what is returned or shown to any builtin. Pointers to all else stay in registers.
  [[nodiscard]] Objects published() const;
  /// Whether the code names the variable.
  [[nodiscard]] bool knows(Variable* variable) const { return seen_.contains(variable); }
  /// Whether a pointer other than a plain `&variable` may lead to the variable where it can be named.
  [[nodiscard]] bool is_exposed(Variable* variable) const;
  /// The function that declares a variable; null for the root, and for one that the code does not declare.
  [[nodiscard]] const ir::Function* owner(Variable* variable) const;

 private:
  /// A pointer variable, or the result of a function.
  using Holder = const void*;
  struct Flow {
    std::vector<Holder> holders;
    std::vector<Object> objects;
  };

  void scan(const Stmt& stmt, const CallGraph::Node& node, const CallGraph& code);
  void scan(const Expr& expr);
  void scan_call(const ir::Call& call, const CallGraph& code);
  void note_variable(Variable* variable);
  void collect(const Expr& value, Flow& into) const;
  [[nodiscard]] Objects close(Flow flow) const;
  [[nodiscard]] bool is_own(const Object& object) const;
  [[nodiscard]] bool was_exposed(Variable* variable) const;
  [[nodiscard]] const Objects& held_in(const ir::Function* function) const;

  VariableTest is_exposed_outside_;
  std::unordered_map<Holder, Flow> sources_;
  Flow escaping_, shown_;
  Objects escaped_;
  std::unordered_map<Variable*, const ir::Function*> owners_;
  std::unordered_set<Variable*> seen_;
  std::unordered_set<Variable*> addressed_;
  mutable std::unordered_map<Holder, Objects> known_;
  mutable std::unordered_map<const ir::Function*, Objects> held_;
  std::unordered_map<const ir::Function*, std::vector<Holder>> holders_;  ///< Those that each function sets.
  mutable std::optional<Objects> held_anywhere_;
};

}  // namespace accsh::analysis
