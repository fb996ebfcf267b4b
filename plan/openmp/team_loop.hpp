// OpenMP's `for` and `distribute` on a team: each thread runs chunks of the iterations.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Emits what each thread runs for `loop`, a `Loop` with a directive, but not the barrier at its end.
void emit_shared_loop(const Context& context, const ir::ComputeDirective& construct, Stmt loop,
                      bool on_device, Emitter& out);

}  // namespace accsh::plan
