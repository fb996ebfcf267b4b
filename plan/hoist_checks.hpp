// Replaces the checks on affine addresses in a loop nest by one range test before it.
// Where that test fails the checked loop runs, so a fault still names its own iteration.
#pragma once

#include <functional>

#include "plan/code.hpp"

namespace accsh::plan {

struct Hoisting {
  ir::Arena& arena;
  std::uint32_t& label_count;

  /// Whether a loop gets a test of its own; `depth` counts the `For` loops around it.
  std::function<bool(const ir::For& loop, int depth)> applies_to;

  /// Whether the test takes in the accesses that an iteration may skip. It may then fail in a valid program.
  bool is_hopeful = false;
};

/// Nothing may be freed while a chosen loop runs. Gives the variables that hold the tests' results.
std::vector<Variable*> hoist_checks(Block& block, const Hoisting& hoisting);

/// Emits a range test for the few iterations that a GPU thread runs side by side, and gives its result.
/// `turn` is left as it must be where the test holds. Loads under a condition are tested as if they always
/// ran, and those of constant data then do, so that they overlap.
Expr test_turn(ir::For& turn, Emitter& out);

}  // namespace accsh::plan
