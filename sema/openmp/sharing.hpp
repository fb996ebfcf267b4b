// OpenMP's clauses about variables that sema settles on the code of their construct.
#pragma once

#include <unordered_set>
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

/// The variables from outside that `body` uses, and to which none of `clauses` gives a sharing.
std::vector<ir::Variable*> unnamed_variables(const Context& cx, const Clauses& clauses,
                                             const ir::Block& body);

void add_last_privates(Context& cx, const Clause& clause, ir::LoopDirective& loop);

/// Gives a loop its directive. One that `tile` has made keeps its private variables.
void attach_directive(ir::Loop& loop, const std::shared_ptr<ir::LoopDirective>& directive);

/// `outer`, with one more construct, and with what its clauses make private.
OpenMpNest nest_within(const Context& cx, OpenMpNest outer, std::string_view construct,
                       const Clauses& clauses);

/// `copyin`: gives what each thread begins its `parallel` block with.
ir::Block read_copyin(Context& cx, const Clause& clause);

/// Checks a clause that leaves the result as it is, and passes over one that is read elsewhere.
void check_hint(Context& cx, const Clause& clause, bool in_target);

/// In a kernel one thread may stand for the team in a `parallel` block, and only its loops are shared out. So
/// a loop stays in order if it changes what each thread would have for itself: `own`, and the block's locals.
void keep_thread_variables_whole(ir::Block& block, std::unordered_set<const ir::Variable*> own);

}  // namespace accsh::sema
