// Recognises the ways in which C programs accumulate into a variable or an element.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "analysis/variables.hpp"

namespace accsh::analysis {

/// `x = x op y`, `x = y > x ? y : x`, `if (y > x) x = y`, and their like.
struct Update {
  ir::ReductionOp op = ir::ReductionOp::add;
  const ir::Node* read = nullptr;  ///< The `x` on the right.
  const ir::Node* step = nullptr;  ///< The operation or the comparison that takes it.
  Expr operand;                    ///< `y`, unless more steps follow this one.
  bool is_conditional = false;     ///< It chooses, so it may leave `x` as it is.

  /// Such updates give the same in any order, but for rounding. Otherwise this only looks like one, as
  /// `x += x * y` does.
  bool is_exact = false;
  bool takes_nan =
      false;  ///< An operand that is NaN replaces `x`, so the order of the updates shows after all.
  bool skips_operand = false;  ///< As `x && y` does once `x` is false.
};

/// `target` reads what a statement sets to `value`. `guard` is the condition of an `if` that holds only that
/// statement, or null.
std::optional<Update> find_update(const Expr& target, const Expr& value, const Expr& guard = nullptr);

/// What all the updates of a variable have in common.
struct Accumulation {
  ir::ReductionOp op = ir::ReductionOp::add;
  ir::Reduction::FromNan from_nan = ir::Reduction::FromNan::unspecified;
  bool depends_on_nan = false;  ///< With a NaN about, only the sequential order gives the sequential result.
  Scalar rounded_to =
      Scalar::none;  ///< A real type that cannot hold all values that pass through it, as in `fmax`.
  std::vector<Expr>
      skipped;  ///< Operands that a partial result may evaluate where the sequential one would not.
};

/// Nothing unless all of `code` that mentions the variable accumulates into it, by one operator.
std::optional<Accumulation> accumulation(Variable* variable, const Block& code);

/// Of an assignment to the variable, or of an `if` that tests the variable and holds only that; if it is
/// exact.
std::optional<Update> exact_update(Variable* variable, const Stmt& stmt);

}  // namespace accsh::analysis
