// The commonest nest that is not tight: for each row, reduce an inner loop, then use the result. Its lanes
// trade nothing but partial results, so a GPU may place them freely, even in different gangs.
#pragma once

#include "plan/reductions/reduce.hpp"

namespace accsh::plan {

struct ReducedRow {
  Block declarations;       ///< Of the head's variables.
  Block head;               ///< Changes nothing outside itself, and ends with the lanes' partial results.
  std::vector<Fold> folds;  ///< Of those.
  Block tail;               ///< For one thread.
};

bool is_reduced_row(const Block& body);

/// `body` is a reduced row.
ReducedRow take_apart(Block body);

}  // namespace accsh::plan
