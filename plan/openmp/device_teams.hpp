// Settles what OpenMP's `parallel` constructs are in a compute region. Where the program cannot tell, one
// thread stands for the team and only its loops are shared out. Otherwise each is a real team: see
// thread_rounds.hpp.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Gives the region's code with that done, and with each call of a `setting` replaced by what `host` gets
/// from it.
Block settle_teams(const Context& context, Region& region, const Block& source, Emitter& host);

}  // namespace accsh::plan
