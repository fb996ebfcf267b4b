// A line plot or a heat map, and what it comes to on a grid of any fineness: pixels, or a terminal's cells.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stdlib/data/elements.hpp"
#include "stdlib/picture/canvas.hpp"
#include "stdlib/picture/scale.hpp"

namespace accsh::stdlib::picture {

/// The coordinates of a heat map's outer edges along one axis.
struct Edges {
  double low, high;
};

/// No array is complex.
struct Plot {
  std::optional<data::View> x;     ///< Else a value's index stands for it.
  std::vector<data::View> series;  ///< All of one length; or the one array of a heat map, which is not empty.
  std::vector<std::string> labels;
  std::string title, x_label, y_label;
  ScaleOptions values;
  bool is_x_logarithmic = false;
  std::optional<Edges> x_edges, y_edges;  ///< Else the axes of a heat map show indices.
  std::function<void()> poll = [] {};     ///< Called often, and may throw.

  [[nodiscard]] bool is_heat_map() const { return series.front().shape.size() == 2; }

  /// Whether y counts the rows of a heat map, from the top. Any other y axis runs upward.
  [[nodiscard]] bool counts_rows() const { return is_heat_map() && !y_edges; }

  /// Of a heat map: its width over its height.
  [[nodiscard]] double aspect() const;
};

/// The scales of a plot. Those of a heat map put row 0 at share 0.
struct Axes {
  explicit Axes(const Plot& plot);

  [[nodiscard]] std::vector<Tick> x_ticks(int most) const { return x.ticks(most, is_x_whole); }

  Scale values, x, y;
  bool is_x_whole;
};

/// Gives `draw` the parts of a series that lie within `width` by `height`, measured from the top left. A
/// value that is not finite leaves a gap, and one between two gaps is a segment of no length.
void trace(const Plot& plot, const Axes& axes, const data::View& series, int width, int height,
           const std::function<void(Point, Point)>& draw);

/// The shares of a heat map's values at `width` by `height` places. Each is of the mean of what it covers.
std::vector<double> resample(const Plot& plot, const Axes& axes, int width, int height);

Canvas draw_plot(const Plot& plot, int width, int height);

/// For a terminal: lines in Braille dots, and a heat map in colours or else in shades.
std::string print_plot(const Plot& plot, bool has_colour);

}  // namespace accsh::stdlib::picture
