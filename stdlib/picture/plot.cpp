#include "stdlib/picture/plot.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace accsh::stdlib::picture {
namespace {

/// Each element of a heat map is a cell around its index.
Scale cells(std::uint64_t count, const std::optional<Edges>& edges) {
  return edges ? Scale(edges->low, edges->high) : Scale(-0.5, static_cast<double>(count) - 0.5);
}

Scale x_scale_of(const Plot& plot) {
  const std::uint64_t count = plot.series.front().shape.back();
  if (plot.is_heat_map()) return cells(count, plot.x_edges);
  const ScaleOptions options{.is_logarithmic = plot.is_x_logarithmic};
  if (plot.x) return {{&*plot.x, 1}, options};
  const double first = plot.is_x_logarithmic ? 1 : 0;
  return {{}, {first, std::max(static_cast<double>(count) - 1, first + 1), plot.is_x_logarithmic}};
}

/// Cuts a segment down to the unit square. Gives false if nothing is left.
bool clip(Point& from, Point& to) {
  constexpr double slack = 1e-9;
  for (double Point::* axis : {&Point::x, &Point::y}) {
    for (const auto& [edge, outward] : {std::pair(-slack, -1.0), std::pair(1 + slack, 1.0)}) {
      const double a = outward * (from.*axis - edge), b = outward * (to.*axis - edge);
      if (a > 0 && b > 0) return false;
      if (a <= 0 && b <= 0) continue;
      Point& outside = a > 0 ? from : to;
      const Point inside = a > 0 ? to : from;
      const double share = (edge - inside.*axis) / (outside.*axis - inside.*axis);
      outside = {std::lerp(inside.x, outside.x, share), std::lerp(inside.y, outside.y, share)};
      outside.*axis = edge;
    }
  }
  return true;
}

/// The elements that fall to one of `places`; at least one.
std::pair<std::uint64_t, std::uint64_t> covered_by(int place, int places, std::uint64_t count) {
  const auto at = [&](int halves) { return static_cast<std::uint64_t>(halves) * count / (2ULL * places); };
  if (count <= static_cast<std::uint64_t>(places)) return {at(2 * place + 1), at(2 * place + 1) + 1};
  return {at(2 * place), at(2 * place + 2)};
}

}  // namespace

double Plot::aspect() const {
  if (x_edges && y_edges) return (x_edges->high - x_edges->low) / (y_edges->high - y_edges->low);
  const data::Shape& shape = series.front().shape;
  return static_cast<double>(shape[1]) / static_cast<double>(shape[0]);
}

Axes::Axes(const Plot& plot)
    : values(plot.series, plot.values, plot.is_heat_map() ? 0 : 0.04),
      x(x_scale_of(plot)),
      y(plot.is_heat_map() ? cells(plot.series.front().shape.front(), plot.y_edges) : values),
      is_x_whole(!plot.x && !plot.x_edges) {}

void trace(const Plot& plot, const Axes& axes, const data::View& series, int width, int height,
           const std::function<void(Point, Point)>& draw) {
  const auto draw_within = [&](Point from, Point to) {
    if (clip(from, to)) draw({from.x * width, (1 - from.y) * height}, {to.x * width, (1 - to.y) * height});
  };
  Point last;
  std::uint64_t joined = 0;
  const auto end_line = [&] {
    if (std::exchange(joined, 0) == 1) draw_within(last, last);
  };
  for (std::uint64_t i = 0; i < series.shape.front(); ++i) {
    plot.poll();
    const Point next{axes.x.share_of(plot.x ? plot.x->real_at(i) : static_cast<double>(i)),
                     axes.y.share_of(series.real_at(i))};
    if (!std::isfinite(next.x) || !std::isfinite(next.y)) {
      end_line();
    } else if (joined == 0 || next.x != last.x || next.y != last.y) {
      if (joined++ != 0) draw_within(last, next);
      last = next;
    }
  }
  end_line();
}

std::vector<double> resample(const Plot& plot, const Axes& axes, int width, int height) {
  const data::View& grid = plot.series.front();
  std::vector<double> shares;
  for (int y = 0; y < height; ++y) {
    plot.poll();
    const auto [top, bottom] = covered_by(plot.counts_rows() ? y : height - 1 - y, height, grid.shape[0]);
    for (int x = 0; x < width; ++x) {
      const auto [left, right] = covered_by(x, width, grid.shape[1]);
      double sum = 0, count = 0;
      for (std::uint64_t row = top; row < bottom; ++row) {
        for (std::uint64_t column = left; column < right; ++column) {
          const double share = axes.values.share_of(grid.real_at(row * grid.shape[1] + column));
          if (std::isnan(share)) continue;
          sum += std::clamp(share, 0.0, 1.0);
          ++count;
        }
      }
      shares.push_back(count == 0 ? NAN : sum / count);
    }
  }
  return shares;
}

}  // namespace accsh::stdlib::picture
