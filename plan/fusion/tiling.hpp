// Chooses how threads share a fused grid, by an estimate of its time.
//
// A warp takes a strip of columns and walks down axis 0, with the rows of each version that are still in use
// in its registers. Strips overlap by the reach of the stages, so they never wait for each other. In three
// dimensions the warps of a gang lie along axis 1, and pass their edges through shared memory.
#pragma once

#include <vector>

#include "plan/fusion/demand.hpp"

namespace accsh::plan::fusion {

struct Tiling {
  Point patch{1, 1, 1};      ///< The rows that a thread takes in one turn of its loop, and its cells in each.
  std::int64_t workers = 1;  ///< The warps of a gang.
  bool prefetches = false;   ///< A turn loads the rows of the next.

  // These follow from the above. On axis 0 they count only in `warm_up`.
  Point span{};                 ///< The cells that a tile computes,
  Point halo{};                 ///< how many of them come before its own,
  Point useful{};               ///< and how many are its own.
  Point origin{};               ///< The first own cell of the first tile.
  Point tiles{1, 1, 1};         ///< Gangs. In two dimensions each has a strip for each warp.
  std::int64_t length = 0;      ///< The rows to share out. In one dimension a row is a strip.
  std::int64_t warm_up = 0;     ///< The rows that a tile walks before its first.
  std::int64_t end = 0;         ///< Of the cells to share out, on axis 2.
  std::int64_t look_ahead = 0;  ///< The greatest lead.
  Box interior;  ///< Cells that no edge of a stage or an array is near. Empty if they get no code of their
                 ///< own.
  bool reduces = false;

  double seconds = 0;

  /// With what follows from the demand alone.
  static Tiling of(const Demand& demand);
  /// Lays out tiles of its `span`. False if they would have no cells of their own.
  bool cover(const Grid& grid, const Demand& demand);
  [[nodiscard]] Fusion::Grid grid(std::uint64_t resident_gangs) const;
};

/// Whether a warp moves the array through shared memory, as its cells are too far apart for wide accesses.
bool is_staged(const Grid& grid, std::size_t array);

/// `is_stored` is by array. Throws a `FusionObstacle`.
Tiling choose_tiling(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored);

}  // namespace accsh::plan::fusion
