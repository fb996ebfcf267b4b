// Values that are linear in the counters of a loop nest, and the ranges that they cover.
#pragma once

#include <span>

#include "analysis/polynomial.hpp"

namespace accsh::analysis {

/// `start + strides[0] * counter 0 + ...`, where nothing but the counters varies in the nest.
struct Affine {
  Polynomial start;
  std::vector<Polynomial> strides;
};

/// The least and the greatest of some i64 values.
struct Interval {
  Expr low, high;
};

/// `stride * counter`, for a counter that runs from 0 to `last`, which is not negative.
struct Progression {
  Expr stride, last;
};

/// What a value in `start` becomes as each of `terms` is added.
Interval interval_of(Interval start, std::span<const Progression> terms);

/// The least value of an integer type of less than 64 bits, and how many values it has.
inline std::int64_t count_of_values(Scalar type) { return std::int64_t{1} << (8 * size_of(type)); }
inline std::int64_t least_value(Scalar type) { return is_signed(type) ? -count_of_values(type) / 2 : 0; }

}  // namespace accsh::analysis
