// How values become places along an axis, round ticks, and colours.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stdlib/data/elements.hpp"
#include "stdlib/picture/canvas.hpp"

namespace accsh::stdlib::picture {

/// What a script may ask of a scale.
struct ScaleOptions {
  std::optional<double> min, max;
  bool is_logarithmic = false;
};

struct Tick {
  double share;
  std::string label;
};

class Scale {
 public:
  /// Linear, from `low` to a greater `high`.
  Scale(double low, double high) : low_(low), high_(high) {}

  /// Spans all the values that it can show, and `margin` of that span more at each end that is not given.
  Scale(std::span<const data::View> arrays, const ScaleOptions& options, double margin = 0);

  /// 0 at the low end and 1 at the high. NaN for a value with no place: NaN, or one that has no logarithm.
  [[nodiscard]] double share_of(double value) const;

  /// At most about `most` round values, but two if there are that many. With `is_whole` they are integers.
  [[nodiscard]] std::vector<Tick> ticks(int most, bool is_whole = false) const;

 private:
  [[nodiscard]] std::vector<Tick> round_ticks(int most, bool is_whole) const;
  [[nodiscard]] double position_of(double value) const;
  void widen(const ScaleOptions& options, double margin);

  double low_ = 0, high_ = 1;  ///< Of a logarithmic scale, the exponents.
  bool is_logarithmic_ = false;
};

/// Runs from dark violet through teal to yellow, and its lightness rises evenly. So equal steps look equal,
/// in grey and to the colour-blind too.
class ColourMap {
 public:
  ColourMap();

  /// Beyond 0 and 1 it has the colours of its ends. NaN is grey.
  Colour operator()(double share) const;

 private:
  std::vector<Colour> colours_;
};

}  // namespace accsh::stdlib::picture
