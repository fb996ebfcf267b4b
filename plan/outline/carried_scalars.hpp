// Where a kernel keeps the scalars that its worker and vector loops carry.
#pragma once

#include "plan/code.hpp"

namespace accsh::plan {

/// The threads of a gang must agree on a scalar that one of them sets in a loop, so it goes to memory. If no
/// other thread can be meant to read it, each keeps its own: in `if (d < least) best = k;` the plan cannot
/// see that every iteration sets it first.
void share_carried_scalars(const Block& kernel);

}  // namespace accsh::plan
