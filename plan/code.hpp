// The plan's tools for writing, copying and renaming IR.
#pragma once

#include <functional>

#include "analysis/cost.hpp"
#include "analysis/jumps.hpp"
#include "analysis/variables.hpp"
#include "ir/builtin.hpp"

namespace accsh::plan {

using namespace analysis;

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

/// A new local of the same name, type and size, in a register if its type allows.
Variable* local_like(const Variable& original, ir::Arena& arena);

/// Puts other variables in the place of these, in directives too.
void rename(Block& block, const VariableMap& names);

/// A copy with locals of its own. `names` says what else to rename, and gains the new locals.
Block clone(const Block& block, ir::Arena& arena, VariableMap& names);
ir::Function* clone(const ir::Function& function, ir::Arena& arena);
/// A defined function like this one, which has yet to get its parameters and its body.
ir::Function* copy_heading(const ir::Function& function, ir::Arena& arena);

/// Copies the functions that `entry` calls, at any depth, and calls those instead.
std::vector<ir::Function*> clone_callees(Block& entry, ir::Arena& arena);

/// Gives the labels of a block new numbers, from `label_count` up.
void relabel(Block& block, std::uint32_t& label_count);

/// Makes every use of these variables an access to the memory at their pointers.
void move_to_memory(Block& block, const std::map<Variable*, Expr>& pointers, ir::Arena& arena,
                    bool is_checked);

/// Replaces each statement, at any depth and inner ones first, by what `expand` emits for it.
void expand(Block& block, ir::Arena& arena, const std::function<void(Stmt&, Emitter&)>& expander);

/// Puts the branch that is taken in the place of each `If` whose condition is a constant.
void drop_dead_branches(Block& block, ir::Arena& arena);

/// Drops the assignments to a block's own registers that nothing reads, unless they could fault.
void drop_unused_values(Block& block);
/// Whether a node has a check of its own: it is a checked load, or a division by what may be zero.
bool is_checked(const ir::Node& node);

inline bool declares_memory(const Stmt& stmt) {
  return stmt.is<ir::Declare>() && stmt.as<ir::Declare>()->variable->in_memory();
}

inline const ir::Builtin* builtin_of(const Stmt& stmt) {
  return stmt.is<ir::Call>() ? stmt.as<ir::Call>()->builtin : nullptr;
}
inline bool calls_kind(const Stmt& stmt, ir::Builtin::Kind kind) {
  return builtin_of(stmt) != nullptr && builtin_of(stmt)->kind == kind;
}

/// Null unless the statement is a construct of an OpenMP team.
inline const ir::TeamDirective* team_of(const Stmt& stmt) {
  const auto* compute = stmt.as<ir::Compute>();
  return compute != nullptr && compute->directive->team ? &*compute->directive->team : nullptr;
}

/// Those of a loop, counted or not; none for any other statement.
const std::vector<ir::Reduction>& reductions_of(const Stmt& stmt);

}  // namespace accsh::plan
