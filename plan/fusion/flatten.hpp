// Partial evaluation of a kernel whose sizes are known, into nests of one simple form.
//
// The body of such a nest has only assignments, branches and accesses: its inner loops are unrolled, and its
// jumps have become branches. Each load is an assignment of its own. Each address is an offset from an
// argument or from a local array, and no other pointer is left.
#pragma once

#include <vector>

#include "plan/fusion/box.hpp"
#include "plan/kernel.hpp"
#include "support/fusion.hpp"

namespace accsh::plan::fusion {

struct FlatNest {
  std::vector<Variable*> counters;  ///< The outermost first.
  Point counts{1, 1, 1};
  Block body;  ///< Its free variables are the counters, the kernel's arguments and its accumulators.
};

struct FlatKernel {
  std::vector<FlatNest> nests;  ///< They run in order. A kernel with reductions has just one.
  std::vector<GangReduction> reductions;
  std::vector<Variable*> accumulators;
  Block before, after;  ///< What the reductions need around the nest.
};

/// `body` is a copy of the kernel's, with `names` for its locals. Throws a `FusionObstacle`.
FlatKernel flatten(const Kernel& kernel, const Block& body, const VariableMap& names, bool has_one_gang,
                   ir::Arena& arena);

/// Drops what nothing reads, and declares at the top each local that is left but for those in `free`.
void tidy_body(Block& body, const VariableSet& free);

/// The address of a load or a store of a flat nest; null for any other statement.
const Expr* address_in(const Stmt& stmt);

}  // namespace accsh::plan::fusion
