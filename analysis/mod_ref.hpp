// What a piece of code may read and write, by name, through pointers and in the functions that it calls; and
// so what stays the same while it runs.
#pragma once

#include <memory>

#include "analysis/points_to.hpp"

namespace accsh::analysis {

class ModRef {
 public:
  /// `around` is of some code that holds this code. Without it, a pointer from outside may lead to any
  /// variable whose address is taken. Both must outlive this, and the code must stay as it is until a
  /// question about memory has been asked, or none will be.
  explicit ModRef(std::span<const Stmt> code, const PointsTo* around = nullptr);
  explicit ModRef(const Stmt& stmt, const PointsTo* around = nullptr) : ModRef({&stmt, 1}, around) {}
  /// Of the body, for which the counter is a variable of its own.
  explicit ModRef(const ir::For& loop, const PointsTo* around = nullptr);

  // What the code does by name, and not in the functions that it calls.

  [[nodiscard]] bool declares(Variable* variable) const { return declared_.contains(variable); }
  [[nodiscard]] int assignments(Variable* variable) const;
  [[nodiscard]] bool takes_address(Variable* variable) const { return addressed_.contains(variable); }
  [[nodiscard]] bool names(Variable* variable) const {
    return read_.contains(variable) || takes_address(variable) || assigned_.contains(variable);
  }
  /// Scalars that are declared outside and set inside.
  [[nodiscard]] std::vector<Variable*> assigned_outside() const;

  // All that it does.

  /// A statement of its own that is opaque or ordered (see effects.hpp), or calls one that is; else null.
  [[nodiscard]] const Stmt* obstacle() const { return memory().obstacle; }
  [[nodiscard]] bool is_opaque() const { return memory().is_opaque; }
  /// Whether memory that it does not declare may be freed.
  [[nodiscard]] bool frees() const { return memory().frees; }
  /// Whether a call writes more than its own locals, or is opaque or ordered.
  [[nodiscard]] bool has_calls_with_effects() const;

  /// The memory that it reaches other than by the name of a scalar of its own text. Locals of the functions
  /// that it calls are left out.
  struct Footprint {
    Objects read, written;
  };
  [[nodiscard]] const Footprint& footprint() const { return memory().all; }
  [[nodiscard]] const Footprint& footprint_of_calls() const { return memory().calls; }

  [[nodiscard]] VariableList globals_of_callees() const { return CallGraph(code_).globals_of_functions(); }

  /// Whether it may reach a scalar other than by naming it in its own text.
  [[nodiscard]] bool may_read_indirectly(Variable* scalar) const;
  [[nodiscard]] bool may_write_indirectly(Variable* scalar) const;
  /// Whether it may write anything that `other` reads. Both have the same `around`.
  [[nodiscard]] bool may_change_inputs_of(const ModRef& other) const;

  /// Whether the node alone, whatever its operands do, gives the same throughout.
  [[nodiscard]] bool is_stable(const ir::Node& node) const;
  /// The same, as a guess from the types that are stored. It is no proof: whoever relies on it tests that
  /// nothing writes there.
  [[nodiscard]] bool is_likely_stable(const ir::Node& node) const;
  [[nodiscard]] bool is_invariant(const Expr& expr) const;

  [[nodiscard]] const PointsTo& points_to() const { return *memory().points_to; }

 private:
  struct Memory {
    std::optional<PointsTo> own;
    const PointsTo* points_to = nullptr;
    Footprint all, calls;
    std::set<Scalar> stored_types;
    const Stmt* obstacle = nullptr;
    bool has_ordered_calls = false;
    bool is_opaque = false;
    bool frees = false;
  };

  [[nodiscard]] const Memory& memory() const;
  [[nodiscard]] bool reaches(const Objects& objects, Variable* scalar) const;

  std::span<const Stmt> code_;
  const PointsTo* around_;
  VariableSet declared_;
  VariableSet addressed_;
  VariableSet read_;
  VariableList assigned_;
  std::map<Variable*, int> assignments_;
  mutable std::shared_ptr<Memory> memory_;
};

/// Whether running a statement twice could differ from running it once, but for the registers that it sets.
bool has_side_effect(const Stmt& stmt);
bool loads_pointers(const Block& block);

}  // namespace accsh::analysis
