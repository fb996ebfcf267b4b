// Makes a function of the code that a team's threads or a task run, with the variables that it shares as
// parameters.
#pragma once

#include "plan/openmp/team.hpp"

namespace accsh::plan {

/// A `simd` loop is an ordinary one for a thread, but what it calls private must not be the team's.
void privatize_simd_loops(Block& body, ir::Arena& arena);

/// Emits a call of `builtin` with the new function's index, then `leading`, then the function's arguments.
/// `is_task` says that it may run while the code after it does.
void emit_outlined(const Context& context, const TeamSetting& setting, Block body, std::string_view builtin,
                   std::vector<Expr> leading, bool is_task, Emitter& out);

}  // namespace accsh::plan
