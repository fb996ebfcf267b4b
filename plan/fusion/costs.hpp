// What stages cost, fused or not, on a nominal device.
#pragma once

#include <algorithm>
#include <vector>

#include "plan/fusion/demand.hpp"

namespace accsh::plan::fusion {

/// How long a thread keeps each of three parts of a multiprocessor busy, in slots for issuing instructions.
struct Slots {
  double issue = 0, doubles = 0, exchange = 0;

  Slots operator+(const Slots& other) const {
    return {issue + other.issue, doubles + other.doubles, exchange + other.exchange};
  }
  Slots operator*(double times) const { return {issue * times, doubles * times, exchange * times}; }
  /// They work side by side, nearly.
  [[nodiscard]] double total() const {
    return 0.85 * std::max({issue, doubles, exchange}) + 0.15 * (issue + doubles + exchange);
  }
};

Slots cost_of_cell(const Sweep& sweep);

/// The bytes that a fused kernel moves.
struct Traffic {
  double loaded = 0, stored = 0;

  /// Where tiles compute each cell so many times. Caches serve most of what is loaded again.
  [[nodiscard]] double with_overlap(double times) const { return loaded * (1 + (times - 1) / 3) + stored; }
};

/// `is_stored` is by array.
Traffic traffic_of(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored);

/// The seconds of one launch.
double time_for(const Grid& grid, double bytes, double slots);

/// What it takes beyond that to fold the results of all gangs.
double folding_seconds(const Summary& launch);

/// Those of each launch on its own.
std::vector<double> unfused_seconds(const Grid& grid);

/// The cells that no edge of a stage or of an array is near; empty unless they are the greater part.
Box interior_of(const Grid& grid, const Demand& demand);

}  // namespace accsh::plan::fusion
