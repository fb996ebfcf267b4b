// Where a thread of a fused kernel stands on the grid, and how it loads and stores its cells.
#pragma once

#include <unordered_map>
#include <vector>

#include "plan/fusion/stage_writer.hpp"
#include "plan/fusion/tiling.hpp"

namespace accsh::plan::fusion {

/// One value for each cell of a thread's patch, row by row.
using Patch = std::vector<Expr>;

class Tile {
 public:
  /// Emits what places the thread. `rows` is the argument of that kind.
  Tile(const Grid& grid, const Tiling& tiling, Lowering& lowering, const Expr& rows, Emitter& out);

  [[nodiscard]] std::int64_t cells() const { return tiling_.patch[1] * tiling_.patch[2]; }

  // The tile walks from `first_row` up to `end_row`. Both are i32.
  [[nodiscard]] Expr first_row() const { return subtract(top_, i32(tiling_.warm_up)); }
  [[nodiscard]] const Expr& end_row() const { return end_; }

  /// Whether all that the tile touches lies in the tiling's interior.
  [[nodiscard]] Expr is_interior() const;

  /// In what follows, a `row` is counted from this one, and code goes to `out` until the next call.
  void begin_turn(const Expr& row, Emitter& out);

  /// The i32 coordinate of a cell of the patch, brought round where the axis wraps.
  Expr coordinate(std::size_t axis, std::int64_t row, std::int64_t cell);
  Expr is_in(const Box& box, std::int64_t row, std::int64_t cell);
  /// Whether it is also one of the tile's own.
  Expr owns(const Box& box, std::int64_t row, std::int64_t cell);

  /// What the thread loads for some fields of one array. It need not load the cells of `spare`.
  Patch load(const std::vector<std::size_t>& fields, const Expr& array, std::int64_t row, const Box& spare,
             Emitter& out);
  /// Makes a patch for each field of that.
  std::vector<Patch> unpack(const std::vector<std::size_t>& fields, const Patch& loaded, const Box& spare,
                            Emitter& out);
  void store(const std::vector<std::size_t>& fields, const std::vector<Patch>& values, const Expr& array,
             std::int64_t row, const Box& box, Emitter& out);

  Edges edges;

 private:
  struct Word {
    Expr address, is_owned;
  };

  [[nodiscard]] Expr unwrapped(std::size_t axis, std::int64_t row, std::int64_t cell) const;
  [[nodiscard]] Expr brought_round(std::size_t axis, const Expr& coordinate) const;
  [[nodiscard]] Expr is_own(std::size_t axis, std::int64_t row, const Expr& unwrapped) const;
  Expr row_address(const GridArray& array, const Expr& start, std::int64_t row, std::int64_t cell);
  Expr address(const Field& field, const Expr& start, std::int64_t row, std::int64_t cell);
  Word staged_word(const Field& field, const Expr& start, std::int64_t row, std::int64_t index,
                   const Box& box);
  Expr staging(Scalar type, const Expr& word);
  [[nodiscard]] bool stages(const std::vector<std::size_t>& fields, const Box& spare) const;
  [[nodiscard]] std::int64_t words_of(const Field& field) const;
  Expr remember(const Expr& value);

  const Grid& grid_;
  const Tiling& tiling_;
  Lowering& lowering_;
  Expr lane_, worker_;
  std::array<Expr, axes> corner_;  ///< The first cell that the tile computes, on axes 1 and 2.
  Expr top_, bottom_, end_, row_;
  Expr staging_;
  std::int64_t staging_bytes_ = 0;  ///< For each warp.

  Emitter* turn_ = nullptr;
  std::unordered_map<Expr, Expr, SameExpr, SameExpr> remembered_;
};

}  // namespace accsh::plan::fusion
