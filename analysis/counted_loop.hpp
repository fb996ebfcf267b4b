// Recognises the loops of C whose trip count is known when they start, and gives that count.
#pragma once

#include <string>
#include <variant>

#include "analysis/jumps.hpp"
#include "analysis/mod_ref.hpp"

namespace accsh::analysis {

/// `for (...; index < bound; index += step)` and its kin.
struct CountedLoop {
  Variable* index = nullptr;
  Expr compared;  ///< The index, converted as the test converts it.
  Expr bound;
  Expr step;                 ///< i64; negative if the loop runs downward.
  Op comparison = Op::less;  ///< Or `less_equal` or `not_equal`.
  bool is_upward = true;
  bool is_promised =
      false;  ///< A directive vouches that the bound stays, and that the loop ends as it seems to.
  bool has_likely_bound =
      false;  ///< The bound lies in memory that the body seems not to write, with no proof.
};

/// A reason why a loop is not counted, and where.
struct Irregularity {
  Location where;
  std::string reason;
};

/// `around` is as for `ModRef`.
std::variant<CountedLoop, Irregularity> recognise(const Stmt& loop, const LabelUses& uses, bool is_promised,
                                                  const PointsTo* around = nullptr);

/// The values with which a loop begins. They are read many times, and cannot fault.
struct LoopStart {
  Expr first, bound, step;
};

/// The loop's condition, for a value of its index and of its bound.
Expr goes_on(const CountedLoop& form, const Expr& index, const Expr& bound);
/// The index after `trips` (i64) iterations.
Expr index_after(const LoopStart& start, const Expr& trips);
/// An i64. It is right where `cannot_wrap` holds.
Expr trip_count(const CountedLoop& form, const LoopStart& start);
/// Whether the index reaches its bound without wrapping. That is taken for granted where C leaves the other
/// case undefined, and where the loop could then never end.
Expr cannot_wrap(const CountedLoop& form, const LoopStart& start);

}  // namespace accsh::analysis
