// Which variables a piece of code names. What it may reach through pointers is in mod_ref.hpp.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "analysis/terms.hpp"

namespace accsh::analysis {

using VariableSet = std::set<Variable*>;
using VariableMap = std::map<Variable*, Variable*>;
using VariableTest = std::function<bool(Variable*)>;

/// Variables in the order of their first mention, so that the code made from them is the same in every run.
class VariableList {
 public:
  void add(Variable* variable) {
    if (members_.insert(variable).second) order_.push_back(variable);
  }
  [[nodiscard]] bool contains(Variable* variable) const { return members_.contains(variable); }
  [[nodiscard]] auto begin() const { return order_.begin(); }
  [[nodiscard]] auto end() const { return order_.end(); }

 private:
  VariableSet members_;
  std::vector<Variable*> order_;
};

inline bool is_read_of(const Expr& expr, const Variable* variable) {
  return expr->op == Op::read && expr->variable() == variable;
}
inline bool names_variable(const ir::Node& node) { return node.op == Op::read || node.op == Op::address; }
inline bool is_argument(const Expr& value) {
  return value->op == Op::read && value->variable()->storage == ir::Storage::argument;
}

/// Whether a clause names the variable.
bool names(const std::vector<ir::Section>& sections, const Variable* variable);
bool names(const std::vector<ir::Reduction>& reductions, const Variable* variable);

bool mentions(const Expr& expr, const Variable* variable);
bool mentions(const Stmt& stmt, const Variable* variable);

/// Whether the statement itself, and not one in its blocks, names a thread-local variable.
bool names_thread_local(const Stmt& stmt);

/// Every variable that is read, set or has its address taken.
VariableList mentioned(std::span<const Stmt> code);
VariableSet declared(const Block& block);

/// Each expression that a statement itself evaluates: its operands, and those of its clauses.
void for_each_evaluated(const Stmt& stmt, const std::function<void(const Expr&)>& visit);

/// How often a block reads each variable.
class ReadCounts {
 public:
  explicit ReadCounts(const Block& block);
  [[nodiscard]] int of(const Variable* variable) const;

 private:
  std::map<const Variable*, int> counts_;
};

}  // namespace accsh::analysis
