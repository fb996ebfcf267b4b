// Two of OpenMP's clauses about variables, which sema settles on the code of their construct.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

/// A variable of a `linear` clause. It is `lastprivate`, and each iteration begins by computing it.
struct Linear {
  ir::Variable* variable;
  Location where;
  ir::Expr start;
  ir::Expr step;  ///< i64; for a pointer, in bytes.
};

/// Reads the variables' values, so it comes before the construct.
void add_linears(Context& cx, const Clause& clause, std::vector<Linear>& linears, ir::LoopDirective& loop);
void set_linears(Context& cx, const std::vector<Linear>& linears, ir::Loop& loop);

/// `default(none)`: reports each variable from outside that `body` uses and none of `clauses` names.
void require_sharing_clauses(Context& cx, const Clauses& clauses, const ir::Block& body);

}  // namespace accsh::sema
