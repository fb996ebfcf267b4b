// For the trial run of `--compare`: measures the terms of each floating-point sum. Where they cancel, the
// sum's own digits say nothing of how far another order of additions may take it.
//
//     s = s + x;  ...  y = s;    =>    t = s; s = s + x; size += |s - t|; n++;  ...  note(s, size, n); y = s;
#pragma once

#include "plan/code.hpp"

namespace accsh::plan {

void measure_sums(Block& code, const ir::Builtin& note_sum, ir::Arena& arena);

}  // namespace accsh::plan
