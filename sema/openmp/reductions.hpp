// OpenMP's `declare reduction`, and the reductions that use one. Sema spells those out with copies and calls.
#pragma once

#include <functional>

#include "sema/clauses.hpp"

namespace accsh::sema {

void declare_reduction(Context& cx, const grammar::DirectiveStmt& stmt);

/// Whether it is a clause that reduces some variable by an operator of the program's.
bool has_declared_operator(Context& cx, const Clause& clause);

class DeclaredReductions {
 public:
  /// Takes the variables of `clause` that have such an operator, and adds the rest to `others`.
  void add(Context& cx, const Clause& clause, std::vector<ir::Reduction>& others);

  /// In the current scope, gives the names private copies while `action` runs. Then combines those with the
  /// originals, in a construct of the kind `guard`, if there is one.
  void around(Context& cx, std::optional<ir::TeamDirective::Kind> guard,
              const std::function<void()>& action) const;

  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] std::vector<ir::Variable*> variables() const;

 private:
  struct Item {
    ir::Variable* variable;
    Location where;
    ir::Function* combiner;
    ir::Function* initializer;
  };

  std::vector<Item> items_;
};

/// What tells types apart in the names of reductions and mappers.
std::string key_of(const Type* type);

}  // namespace accsh::sema
