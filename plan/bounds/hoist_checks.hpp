// Loop versioning: replaces the checks on affine addresses in a nest by one range test before it, and loads
// what is invariant once. Needs: the loop frees nothing. A load is taken for invariant only if the test finds
// that no store reaches it. If the test fails the checked loop runs, so a fault still names its own
// iteration.
//
//     for i checked s->a[i] = 0;    =>    p = s->a; if (n <= extent(p) && &s->a is not in p[0:n]) for i p[i]
//     = 0;
//                                                   else for i checked s->a[i] = 0;
#pragma once

#include <functional>

#include "analysis/nest.hpp"
#include "plan/code.hpp"

namespace accsh::plan {

struct Hoisting {
  ir::Arena& arena;
  std::uint32_t& label_count;

  /// Whether a loop gets a test of its own; `depth` counts the `For` loops around it.
  std::function<bool(const ir::For& loop, int depth)> applies_to;

  /// Whether the test takes in an access that an iteration may skip. It may then fail in a valid program.
  std::function<bool(const NestAccess&)> speculates_on = [](const NestAccess& /*access*/) { return false; };

  /// Both versions of a loop use the same locals in memory, as the interpreter may have made those already.
  bool shares_objects = false;
};

/// Gives the variables that hold the tests' results.
std::vector<Variable*> hoist_checks(Block& block, const Hoisting& hoisting);

/// Emits a range test for the few iterations that a GPU thread runs side by side, and gives its result.
/// `turn` is left as it must be where the test holds. Loads under a condition are tested as if they always
/// ran, and those of constant data then do, so that they overlap.
Expr test_turn(ir::For& turn, Emitter& out);

}  // namespace accsh::plan
