// Runs several iterations of a parallel loop side by side in one thread, so that their loads overlap.
// Their independence is all that this needs: no analysis of aliases.
#pragma once

#include "plan/code.hpp"

namespace accsh::plan {

/// Whether the body is short and has no jumps, loops, calls or arrays of its own.
bool can_interleave(const ir::For& loop);

/// Emits the body once for each of these values of the counter, a statement of each in turn.
void emit_interleaved(const ir::For& loop, const std::vector<Expr>& counters, Emitter& out);

}  // namespace accsh::plan
