// Recognises the ways in which C programs accumulate into a variable or an element.
#pragma once

#include <optional>
#include <string_view>

#include "plan/code.hpp"

namespace accsh::plan {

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
};

/// `target` reads what a statement sets to `value`. `guard` is the condition of an `if` that holds only that
/// statement, or null.
std::optional<Update> find_update(const Expr& target, const Expr& value, const Expr& guard = nullptr);

/// The one operator by which all of `code` that mentions the variable accumulates into it, if there is one.
std::optional<ir::ReductionOp> accumulation(Variable* variable, const Block& code);

/// Spells each update of a real variable by `max` or `min` as the IR's own operator. That passes over a NaN
/// whichever way the program compares, and has no branch to keep iterations from running side by side.
void straighten_extremes(Variable* variable, Block& code);

std::string_view spelling(ir::ReductionOp op);

}  // namespace accsh::plan
