// OpenMP's directives about a device's data.
//
// Under `requires unified_shared_memory` they do nothing, as each kernel then maps all that it reaches by
// itself.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

void lower_target_data(Context& cx, const grammar::DirectiveStmt& stmt);

/// `target enter data`, `target exit data` and `target update`.
void lower_data_motion(Context& cx, const grammar::DirectiveStmt& stmt);

/// Also its `begin` and its `end`.
void lower_declare_target(Context& cx, const grammar::DirectiveStmt& stmt);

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
