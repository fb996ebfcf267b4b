// Stages the windows of a vector loop (plan/schedule/windows.hpp) through shared memory. The threads of a
// warp copy all their windows in together, with neighbouring lanes on neighbouring words, work on them there,
// and copy back the words that they wrote, and no others.
//
//     for i <vector> p[i].x += p[i].vx;    =>    for i <vector> { fill; own.x += own.vx; flush; }
//
// Needs: a range test covers the accesses. If it fails, the loop runs as it was.
#pragma once

#include "plan/lowering.hpp"

namespace accsh::plan {

/// Tests the accesses to windows that an iteration may skip, as if it made them. It comes before the range
/// tests of inner loops. Gives whether a warp walks rows together, which such a test would keep it from.
bool test_windows(Lowering& lowering);

void stage_windows(Lowering& lowering);

}  // namespace accsh::plan
