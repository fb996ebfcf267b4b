// `--trap-nan` for loops that are to fill vectors, which a branch for each test would prevent. Such a loop
// only sums `0 * value`, which stays zero while all values are finite. If it does not, the loop is undone and
// runs again with its traps. Needs: the loop has no effect but its stores. One that may read what it
// overwrites runs in chunks, and logs the old values.
//
//     for i { x = a[i] * b; a[i] = x; }
//
//     =>    for each chunk { for i { x = a[i] * b; flag += 0 * x; log[i] = a[i]; a[i] = x; }
//                            if (flag != 0) { for i a[i] = log[i];  for i { x = a[i] * b; a[i] = x; } } }
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// Gives the counters of the loops that have got a flag, and so need no traps. The gang loops of `body`
/// already run over their gang's share. A nest whose steps are those of a tile may lose them.
VariableSet add_nan_flags(Block& body, ir::Arena& arena);

/// Whether a variable is a flag, whose sum has the same bits in any order, or a log, in which each iteration
/// has a place of its own.
bool is_nan_flag_or_log(const Variable* variable);

}  // namespace accsh::plan
