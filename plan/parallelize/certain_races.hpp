// The races that can be seen without running the program.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Warns of each parallel loop in which every iteration reads what another writes. Whatever is less than
/// certain is left to `--check`. The region's scalars have been inferred.
void warn_of_certain_races(const Context& context, Region& region);

}  // namespace accsh::plan
