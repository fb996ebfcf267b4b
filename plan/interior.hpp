// Splits a loop into its edges and its interior, where tests such as `j > 0` and `x + dx < n` have one
// outcome. There the accesses that they guard are plain ones, so one range test covers them and the loop
// vectorises.
#pragma once

#include <optional>

#include "plan/effects.hpp"

namespace accsh::plan {

/// The iterations from `begin` up to `end` of a loop. They may be none.
struct Interior {
  Variable* begin = nullptr;
  Variable* end = nullptr;
  Block body;  ///< For the loop's own counter. It has locals of its own, and none of the tests.
};

/// Emits what finds the interior of a loop that counts from 0 in steps of 1 and has no labels; gives nothing
/// if the loop has no such tests. `around` is of the outermost loop of its nest.
std::optional<Interior> find_interior(const ir::For& loop, const Effects& around, Emitter& out);

}  // namespace accsh::plan
