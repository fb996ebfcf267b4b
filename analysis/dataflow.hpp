// How values pass through the variables of a block: whether one is read later, and which value it has here.
//
// These answer for uses by name. Whether a pointer may reach a variable is for mod_ref.hpp to say.
#pragma once

#include "analysis/flow_graph.hpp"
#include "analysis/variables.hpp"

namespace accsh::analysis {

class Dataflow {
 public:
  /// `is_read_by_calls` says which globals a call of a function may read; by default, those that any function
  /// names which the code can reach. The statements must stay where they are while this is in use.
  explicit Dataflow(std::span<const Stmt> code, VariableTest is_read_by_calls = {});

  // Liveness. Taking a variable's address counts as reading it, and a jump out of the code as its end.

  /// Whether the code may read the value that the variable has at its beginning.
  [[nodiscard]] bool is_read_first(Variable* variable) const;
  /// Whether that value may still be there at its end.
  [[nodiscard]] bool may_keep(Variable* variable) const;
  [[nodiscard]] bool is_live_at_entry(Variable* variable, bool is_live_at_end) const {
    return is_read_first(variable) || (is_live_at_end && may_keep(variable));
  }
  /// Whether the value may be read that the variable has when a statement, at any depth, has ended.
  [[nodiscard]] bool is_live_after(const Stmt& stmt, Variable* variable, bool is_live_at_end) const;
  /// Whether every path to the end passes one of the statements that match.
  [[nodiscard]] bool always_passes(const std::function<bool(const Stmt&)>& matches) const;

  // Reaching definitions, of variables in registers. These give an `Assign`, or null.

  /// The one assignment whose value the variable has whenever `user` evaluates its operands, as a `For` does
  /// before its first iteration.
  [[nodiscard]] const Stmt* definition_at(const Stmt& user, Variable* variable) const;
  /// The only assignment to the variable, if it has run before every read.
  [[nodiscard]] const Stmt* sole_definition(Variable* variable) const;
  /// Every statement that sets it.
  [[nodiscard]] std::vector<const Stmt*> definitions(Variable* variable) const;

 private:
  using Point = FlowGraph::Point;
  struct Mentions {
    std::vector<Point> reads, assignments, declarations;
    // For each point, whether the value that arrives there may be read, or may last to the end.
    mutable std::vector<bool> is_read, is_kept;
  };

  [[nodiscard]] const Mentions& mentions_of(Variable* variable) const { return mentions_[variable]; }
  [[nodiscard]] std::vector<bool> spread_backward(std::vector<Point> uses, const Mentions& mentions) const;
  [[nodiscard]] const std::vector<bool>& where_read(Variable* variable) const;
  [[nodiscard]] const std::vector<bool>& where_kept(Variable* variable) const;
  [[nodiscard]] const Stmt* assignment_at(Point point) const;

  std::span<const Stmt> code_;
  FlowGraph graph_;
  mutable VariableTest is_read_by_calls_;
  mutable std::unordered_map<Variable*, Mentions> mentions_;
  std::vector<Point> calls_;
};

}  // namespace accsh::analysis
