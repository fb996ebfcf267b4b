// Balances the rows of a sparse matrix by their real lengths. The lanes that a row gets suit the mean length,
// so one launch becomes three:
//
// 1. `short_rows` runs the loop as it is, but a long row only adds its pieces to a list.
// 2. `pieces` gives each piece a warp, wherever in the grid, and keeps its partial results.
// 3. `long_rows` folds those in order, and runs the rest of each long row.
//
// A row that is more than one reduction, as when it is summed and then scaled, is not cut: it has one entry,
// and gets a warp in the second launch or, if it is very long, a gang in the third.
//
// How a row is cut depends on its length alone, so the bits of a result do not depend on the order of the
// list. Needs: what comes before the inner loop has no effect, and gives the same when it runs again.
#pragma once

#include "plan/lowering.hpp"

namespace accsh::plan {

/// Notes whether all of a kernel's work is one loop over such rows, and whether they can be cut.
void find_uneven_rows(Kernel& kernel);

/// Leaves what the variant's phase does.
void balance_rows(Lowering& lowering);

}  // namespace accsh::plan
