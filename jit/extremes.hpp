// Finds the steps of `max` and `min` reductions of reals. As they are written, LLVM could not vectorise them
// without being told that there are no NaNs. Its `maximumnum` passes over a NaN as they do, and needs no
// promise.
#pragma once

#include <llvm/IR/Intrinsics.h>

#include <optional>

#include "ir/stmt.hpp"

namespace accsh::jit {

struct Extreme {
  llvm::Intrinsic::ID intrinsic;
  ir::Expr other;
};

/// Of `most = fmax(most, x)` and `most = x > most ? x : most`. With `most > x ? most : x` a NaN would be
/// taken.
std::optional<Extreme> extreme_in(const ir::Assign& stmt);

/// `if (x > most) most = x;` in the second of those forms.
std::optional<ir::Assign> as_extreme(const ir::If& stmt);

}  // namespace accsh::jit
