// What a piece of code may change, and so what stays the same while it runs.
#pragma once

#include "plan/code.hpp"

namespace accsh::plan {

class Effects {
 public:
  explicit Effects(const Block& block);
  explicit Effects(const ir::For& loop);

  [[nodiscard]] bool declares(Variable* variable) const { return declared_.contains(variable); }
  [[nodiscard]] int assignments(Variable* variable) const;
  [[nodiscard]] bool takes_address(Variable* variable) const { return addressed_.contains(variable); }

  /// Scalars that are declared outside and set inside.
  [[nodiscard]] std::vector<Variable*> assigned_outside() const;

  /// A call that may do more than compute a value; null if there is none.
  [[nodiscard]] const ir::Call* opaque_call() const { return opaque_call_; }

  /// Whether no store here can change a value of this type. As in C, characters alias everything, and
  /// other types only their own kind and size.
  [[nodiscard]] bool preserves(Scalar type) const;

  /// Whether the node alone, whatever its operands do, gives the same throughout.
  [[nodiscard]] bool is_stable(const ir::Node& node) const;
  [[nodiscard]] bool is_invariant(const Expr& expr) const;

 private:
  void add(const Stmt& stmt);

  VariableSet declared_;
  VariableSet addressed_;
  VariableList assigned_;
  std::map<Variable*, int> assignments_;
  std::set<Scalar> stored_;
  const ir::Call* opaque_call_ = nullptr;
};

bool may_alias(Scalar a, Scalar b);

/// Whether a call of the function reads and writes nothing but its own locals and constant globals.
bool is_pure(const ir::Function& function);

/// Whether a statement, at any depth, writes memory or calls what is not pure.
bool has_side_effect(const Stmt& stmt);

/// How often a block reads each variable.
class Reads {
 public:
  explicit Reads(const Block& block);

  [[nodiscard]] int of(const Variable* variable) const;

 private:
  std::map<const Variable*, int> counts_;
};

bool loads_pointers(const Block& block);

/// Moves the invariant assignments that cannot fault out of each `For`, as far as they can go.
void move_invariants(Block& block, ir::Arena& arena);

}  // namespace accsh::plan
