// Lays the nests of a trace on one grid of cells, so that each access to what the trace writes is a constant
// shift from the cell of its iteration.
//
// Axis 0 is the slowest in memory and axis 2 the fastest. A grid of two dimensions leaves out axis 1, and one
// of a single dimension axis 0 too. A cell may be a struct, whose members are *fields*.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/fusion/summary.hpp"

namespace accsh::plan::fusion {

struct GridArray : Fusion::Array {
  std::string name;
  std::uint64_t misalignment = 0;  ///< Its address, modulo `widest_access`.
  Point strides{};                 ///< In bytes; all are 0 if it is only read, and not by cells.
  Box cells;

  [[nodiscard]] std::int64_t cell_bytes() const { return strides[2]; }
};

struct Field {
  std::size_t array = 0;
  std::int64_t offset = 0;  ///< In its cell.
  Scalar type = Scalar::none;

  bool operator==(const Field&) const = default;
};

/// The iterations at the cells `from` access the cell `shift` away, which lies in `to`.
struct Tap {
  Point shift{};
  Box from, to;
  bool is_sure = false;  ///< As in `Piece`.
};

struct GridReference {
  std::size_t array = 0;
  std::int64_t start = 0;  ///< Where the kernel's argument points, from the start of the array.
  std::size_t field = 0;
  /// Their shifts differ, and they do not overlap. With none, the address is computed as the kernel did.
  std::vector<Tap> taps;
  Box sure;  ///< Of a store: the cells to which it is sure to go.
};

/// A nest, or some of its stores. It stores only to the cell of its iteration.
struct Stage {
  /// `cell[axis] == origin + sign * counter`, unless the loop has only one iteration and the sign is 0.
  struct Counter {
    std::size_t axis = 0;
    std::int64_t origin = 0, sign = 0;
  };

  std::size_t launch = 0;
  const Sweep* sweep = nullptr;
  std::array<Counter, axes> counters;
  Box domain;
  std::vector<GridReference> references;  ///< One for each of the sweep's.
};

struct Grid {
  std::size_t rank = 1;
  std::vector<const Summary*> launches;
  std::vector<GridArray> arrays;
  std::vector<Field> fields;
  std::vector<Stage> stages;
  Box cells;                       ///< Those of all arrays.
  std::array<bool, axes> wraps{};  ///< Along such an axis, the first cell follows the last.

  [[nodiscard]] Processor processor() const { return launches[0]->pattern.processor; }
  std::size_t field_for(const Field& field);
};

/// Throws a `FusionObstacle`.
Grid lay_on_grid(std::span<const TracedLaunch> trace);

}  // namespace accsh::plan::fusion
