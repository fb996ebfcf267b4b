// Which values of a grid's stages are needed, where, and how far around a tile.
//
// Each store of a stage makes a new *version* of its field. Where the stage does not store, that version has
// the value of the one before. The first version is what memory holds, and the last is what it gets.
#pragma once

#include <optional>
#include <vector>

#include "plan/fusion/grid.hpp"

namespace accsh::plan::fusion {

struct Version {
  std::size_t field = 0;
  std::optional<std::size_t> stage;  ///< None for a first version.
  std::optional<std::size_t>
      before;         ///< The version that shows where the stage does not store, if that is needed.
  Box written, sure;  ///< Where the stage may store, and where it does.

  Box needed, spare;  ///< It is needed at the cells of the first box that are not in the second.
  Box reach;          ///< The shifts from a tile's own cells at which it is needed.
  /// While a tile's row `r` is due, row `r + lead` of this is made, and those from `r + oldest` on are in
  /// use.
  std::int64_t lead = 0, oldest = 0;
  bool is_read = false;  ///< By a stage.
  Box stored;            ///< Of a last version.

  [[nodiscard]] bool is_needed() const { return !reach.empty(); }
};

struct StageDemand {
  std::vector<std::size_t> inputs;   ///< For each field, its version before the stage.
  std::vector<std::size_t> outputs;  ///< The versions that it makes.
  Box reach;                         ///< As in `Version`; empty if nothing needs the stage.
  bool reduces = false;

  [[nodiscard]] std::int64_t lead() const { return reach.high[0] - 1; }
};

struct Demand {
  std::vector<Version> versions;  ///< The first versions come first, in the order of the fields.
  std::vector<StageDemand> stages;
  Box owned;  ///< The cells that tiles share out.
  Box reach;  ///< Of all versions.
  bool keeps_inputs = true;
};

/// The last versions that a stage makes, or with none that are first versions, in groups of one array and one
/// box.
std::vector<std::vector<std::size_t>> stored_together(const Grid& grid, const Demand& demand,
                                                      std::optional<std::size_t> stage);

/// Also settles which arrays move, and gives those a field for each byte. Throws a `FusionObstacle`.
Demand find_demand(Grid& grid);

}  // namespace accsh::plan::fusion
