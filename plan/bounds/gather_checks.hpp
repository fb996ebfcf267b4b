// Checks that no range test can lift, as of `x[index[k]]`. Each is a branch, and a GPU thread starts no load
// beyond a branch that waits for an earlier one. These passes make the branches few, so that the loads
// overlap. Needs, for a check to wait: the loop only reads, so it can be run again.
//
//     for k s += checked x[j[k]];    =>    for k { ok &= inside(j[k]); s += x[clamp(j[k])]; }  if (!ok) run
//     it checked
#pragma once

#include "plan/lowering.hpp"

namespace accsh::plan {

/// Emits statements that may run in any order. If each is one checked access, they share one branch.
void emit_with_one_check(Block statements, Emitter& out);

/// Whether an innermost loop only reads, and has checks that can wait until it ends.
bool can_defer_checks(ir::For& loop);

/// Emits `fast` with no branch for its checks: a load that would fail reads another element of its array. If
/// one did, the variables are put back and `checked`, a loop with the same effect, runs to name the fault.
void defer_checks(const Lowering& lowering, ir::For fast, ir::For checked, Emitter& out);

}  // namespace accsh::plan
