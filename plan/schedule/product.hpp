// Recognises a product of matrices in a `rows` nest: each (i, j) accumulates over an inner loop, and all that
// this loop reads depends on only one of i and j. The operands may be transposed, the result may be
// accumulated in memory, outer loops make a batch, and any arithmetic may take the place of `+` and `*`.
// Needs: each iteration of the inner loop makes all its accesses. No operand can be written, as many
// iterations read each element.
//
//     for i for j { s = 0; for l s += a[i][l] * b[j][l]; c[i][j] = s; }
//
// has the operands `a` on the left and `b` on the right, `s = 0` before, and `c[i][j] = s` after.
#pragma once

#include <optional>

#include "analysis/affine.hpp"
#include "analysis/nest.hpp"
#include "plan/kernel.hpp"

namespace accsh::plan {

struct Product {
  struct Operand {
    Variable* value = nullptr;  ///< Stands for the load in `step`.
    Expr load;  ///< In terms of `counters` and `term`. It may be checked, and load more, as a row pointer.
    /// If it is unchecked and affine, the bytes from its base. The strides are for `counters`, and then for
    /// `term`.
    std::optional<Affine> offset;
    bool follows_terms = false;  ///< Neighbouring terms are neighbours in memory.
    bool is_left = false;
  };
  struct Factors {
    Expr left, right;
  };

  std::vector<Variable*> counters;  ///< Of the batch, then i and j.
  std::vector<Expr> counts;
  Variable* term = nullptr;  ///< The counter of the inner loop,
  Expr depth;                ///< and its count.
  std::vector<Operand> operands;
  std::vector<Variable*> sums;  ///< `before` sets them, `step` updates them and `after` reads them.
  Block before, step, after;    ///< No block declares a counter, a sum or an operand.
  /// If `step` only adds the product of these to one `double`. Each has the operands of one side.
  std::optional<Factors> factors;

  [[nodiscard]] const Expr& rows() const { return counts[counts.size() - 2]; }
  [[nodiscard]] const Expr& columns() const { return counts.back(); }
};

/// Nothing unless the statement is the outermost loop of such a nest.
std::optional<Product> match_product(const Stmt& stmt, ir::Arena& arena);

/// The same test on loops that are not yet shared out or range-tested: whether the inner loop reuses what it
/// reads along both of the last two of `loops`. Gives the size of the elements, or 0.
std::int64_t product_element(const std::vector<NestAccess>& accesses, const std::vector<ir::For*>& loops);

}  // namespace accsh::plan
