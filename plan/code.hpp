// The plan's tools for writing, copying and renaming IR.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "ir/build.hpp"
#include "ir/program.hpp"
#include "ir/walk.hpp"

namespace accsh::plan {

using ir::Block;
using ir::Expr;
using ir::i32;
using ir::i64;
using ir::Op;
using ir::Stmt;
using ir::Variable;

using VariableSet = std::set<Variable*>;
using VariableMap = std::map<Variable*, Variable*>;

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

inline Expr add(const Expr& a, const Expr& b) { return ir::binary(Op::add, a, b); }
inline Expr subtract(const Expr& a, const Expr& b) { return ir::binary(Op::subtract, a, b); }
inline Expr multiply(const Expr& a, const Expr& b) { return ir::binary(Op::multiply, a, b); }
inline Expr divide(const Expr& a, const Expr& b) { return ir::binary(Op::divide, a, b); }
inline Expr minimum(const Expr& a, const Expr& b) { return ir::binary(Op::minimum, a, b); }
inline Expr maximum(const Expr& a, const Expr& b) { return ir::binary(Op::maximum, a, b); }
inline Expr equal(const Expr& a, const Expr& b) { return ir::binary(Op::equal, a, b); }
inline Expr less(const Expr& a, const Expr& b) { return ir::binary(Op::less, a, b); }
inline Expr less_equal(const Expr& a, const Expr& b) { return ir::binary(Op::less_equal, a, b); }
inline Expr magnitude(const Expr& a) { return maximum(a, ir::negate(a)); }
inline Expr wide(const Expr& a) { return ir::convert(Scalar::i64, a); }
inline Expr bytes(std::uint64_t count) { return i64(static_cast<std::int64_t>(count)); }
inline Expr null() { return ir::integer(Scalar::ptr, 0); }

/// `&&` and `||` of two tests that are 0 or 1 and cannot fault, folded if either is a constant.
Expr both(const Expr& a, const Expr& b);
Expr either(const Expr& a, const Expr& b);

/// Appends statements to a block.
class Emitter {
 public:
  Emitter(ir::Arena& arena, Block& block, Location where) : arena_(arena), block_(block), where_(where) {}

  /// An emitter for another block, at the same place in the source.
  [[nodiscard]] Emitter into(Block& block) const { return {arena_, block, where_}; }
  [[nodiscard]] ir::Arena& arena() const { return arena_; }
  [[nodiscard]] Location where() const { return where_; }

  template <typename T>
  void emit(T statement) {
    block_.emplace_back(std::move(statement), where_);
  }
  void append(Stmt stmt) { block_.push_back(std::move(stmt)); }
  void append(Block block);

  Variable* declare(Scalar type, std::string name = {});
  Variable* variable(const Expr& initial, std::string name = {});

  /// `value` as it is now: a constant, or a temporary that nothing else sets.
  Expr keep(const Expr& value);

  /// Calls a builtin, and gives its result if it has one.
  Expr call(const ir::Builtin& builtin, std::vector<Expr> arguments);

  /// A loop from 0 up to `count`.
  void repeat(const Expr& count, const std::function<void(Emitter&, const Expr& index)>& body,
              std::shared_ptr<ir::Schedule> schedule = {});

 private:
  ir::Arena& arena_;
  Block& block_;
  Location where_;
};

inline bool is_read_of(const Expr& expr, const Variable* variable) {
  return expr->op == Op::read && expr->variable() == variable;
}
inline bool names_variable(const ir::Node& node) { return node.op == Op::read || node.op == Op::address; }
bool mentions(const Expr& expr, const Variable* variable);
bool mentions(const Stmt& stmt, const Variable* variable);

/// Every variable that is read, set or has its address taken.
VariableList mentioned(const Block& block);
VariableSet declared(const Block& block);

/// Whether evaluating this could fault: it loads, or divides by what may be zero.
bool can_fault(const Expr& expr);

/// A new local of the same name, type and size, in a register if its type allows.
Variable* local_like(const Variable& original, ir::Arena& arena);

/// Puts other variables in the place of these, in directives too.
void rename(Block& block, const VariableMap& names);

/// A copy with locals of its own. `names` says what else to rename, and gains the new locals.
Block clone(const Block& block, ir::Arena& arena, VariableMap& names);
ir::Function* clone(const ir::Function& function, ir::Arena& arena);

/// Copies the functions that `entry` calls, at any depth, and calls those instead.
std::vector<ir::Function*> clone_callees(Block& entry, ir::Arena& arena);

/// Gives the labels of a block new numbers, from `label_count` up.
void relabel(Block& block, std::uint32_t& label_count);

/// Makes every use of a variable an access to the memory at `pointer`.
void move_to_memory(Block& block, Variable* variable, const Expr& pointer, ir::Arena& arena, bool is_checked);

/// Replaces each statement, at any depth and inner ones first, by what `expand` emits for it.
void expand(Block& block, ir::Arena& arena, const std::function<void(Stmt&, Emitter&)>& expander);

/// Each `Break`, `Continue`, `Goto`, `Switch` and `Return` that leaves the block.
void for_each_exit(const Block& block, const std::function<void(const Stmt&)>& visit);
void for_each_exit(Block& block, const std::function<void(Stmt&)>& visit);
bool has_exit(const Block& block);

/// The size of code, for deciding whether to repeat it.
int nodes_in(const Block& code);

}  // namespace accsh::plan
