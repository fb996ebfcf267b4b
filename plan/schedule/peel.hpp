// Loop peeling: splits a loop into its edges and its interior, where tests such as `j > 0` and `x + dx < n`
// have one outcome. There the accesses that they guard are plain ones, so one range test covers them and the
// loop vectorises.
//
//     for j b[j] = j > 0 ? a[j - 1] : 0;    =>    edges as they were;  for j from 1 b[j] = a[j - 1];
#pragma once

#include <optional>

#include "analysis/mod_ref.hpp"
#include "plan/code.hpp"

namespace accsh::plan {

/// The iterations from `begin` up to `end` of a loop. They may be none.
struct Interior {
  Variable* begin = nullptr;
  Variable* end = nullptr;
  Block body;  ///< For the loop's own counter. It has locals of its own, and none of the tests.
};

struct Peeling {
  /// Whether a value is the same throughout the outermost loop of the nest, as the edge of an array is.
  std::function<bool(const Expr&)> is_steady;
  /// Whether an index may be periodic in a loop around this one too.
  bool in_any_loop = false;
};

/// Emits what finds the interior of a loop that counts from 0 in steps of 1 and has no labels; gives nothing
/// if the loop has no such tests.
std::optional<Interior> peel_edges(const ir::For& loop, const Peeling& how, Emitter& out);

}  // namespace accsh::plan
