// Where each access of a flat nest goes, by abstract interpretation over boxes of its iterations.
//
// A box is cut wherever a comparison, a remainder or a clamp changes its outcome. So in each piece an index
// such as `(j + n - 1) % n` is exactly linear, and an access under `if (j > 0)` either runs or does not.
#pragma once

#include <optional>
#include <vector>

#include "plan/fusion/flatten.hpp"

namespace accsh::plan::fusion {

/// Over a box of iterations, the offset of an access is `dot(strides, counters)` plus a value from `low` to
/// `high`.
struct Piece {
  Box box;
  Point strides{};  ///< 0 where the box is one iteration thick.
  std::int64_t low = 0, high = 0;
  /// Of a load: the iteration has stored there before. Of a store: every way through the iteration does.
  bool is_sure = false;
};

/// A load or a store through one of the kernel's arguments.
struct NestReference {
  std::uint32_t argument = 0;
  Scalar type = Scalar::none;
  bool is_store = false;
  std::vector<Piece> pieces;        ///< Where it may run.
  std::int64_t first = 0, end = 0;  ///< The bytes that it may touch, from the argument.
};

/// The argument that a statement loads or stores through.
std::optional<std::uint32_t> argument_of(const Stmt& stmt);

/// One for each such statement, in their order. Throws a `FusionObstacle` unless the nest is sure not to
/// fault.
std::vector<NestReference> references_of(const FlatNest& nest, const LaunchPattern& pattern);

}  // namespace accsh::plan::fusion
