// OpenMP's `single`, `masked`, `critical`, `ordered`, `barrier` and their kin, by which the threads of a team
// keep in step.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

void lower_synchronization(Context& cx, const grammar::DirectiveStmt& stmt);

void lower_flush(Context& cx, const grammar::DirectiveStmt& stmt);

/// Cancellation is off, as OpenMP has it by default.
void lower_cancel(Context& cx, const grammar::DirectiveStmt& stmt);

/// Throws if `directive`, which all threads of a team must meet, stands where only some of them come.
void require_whole_team(const Context& cx, const Directive& directive);

/// A construct for the threads of a team, with no clauses yet.
std::shared_ptr<ir::ComputeDirective> team_construct(ir::TeamDirective::Kind kind, Location where);

}  // namespace accsh::sema
