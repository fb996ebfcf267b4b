// OpenMP's `for` on a team of host threads: each thread asks the runtime for chunks of iterations.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Emits what each thread runs for `loop`, a `Loop` with a directive, but not the barrier at its end.
void emit_shared_loop(const Context& context, const ir::ComputeDirective& construct, Stmt loop, Emitter& out);

/// The variables that a loop with a directive steps, and the loops that its `collapse` covers.
std::vector<Variable*> indices_of(const ir::Loop& loop);

}  // namespace accsh::plan
