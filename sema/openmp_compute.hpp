// OpenMP's `target`, `teams`, `distribute`, `parallel`, `for`, `simd` and `loop`, alone and combined.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

void lower_openmp_compute(Context& cx, const grammar::DirectiveStmt& stmt);

/// What a `map` clause asks for. `allowed` has the map types that its directive takes, the default first.
DataAction map_action(const Clause& clause, std::string_view allowed);

/// Checks `depend` and `nowait`, and passes over `device`. A construct has ended before the next statement
/// runs, which keeps every order that they can ask for.
void check_task_clause(Context& cx, const Clause& clause);

/// The `device` clause of a directive, which may have none.
class DeviceClause {
 public:
  /// Evaluates it.
  DeviceClause(Context& cx, const Clauses& clauses);

  /// The directive goes between these two.
  void choose();
  void restore();

 private:
  ir::Expr swap(const ir::Expr& number);

  Context& cx_;
  const Clause* clause_;
  ir::Expr number_, previous_;
};

}  // namespace accsh::sema
