// A plot in pixels.
#include <algorithm>
#include <array>
#include <cmath>

#include "stdlib/picture/font.hpp"
#include "stdlib/picture/plot.hpp"

namespace accsh::stdlib::picture {
namespace {

constexpr Colour axis_colour{70, 70, 70}, grid_colour{232, 232, 232};
constexpr std::array<Colour, 8> line_colours{{{24, 100, 190},
                                              {232, 120, 20},
                                              {20, 150, 110},
                                              {200, 45, 70},
                                              {135, 85, 190},
                                              {80, 180, 225},
                                              {140, 100, 50},
                                              {60, 60, 60}}};

constexpr int text_size = 15, title_size = 20;
constexpr int line_height = 22, tick_length = 5, gap = 8, bar_width = 16;
constexpr int room_for_y_tick = 45;

int widest(const std::vector<Tick>& ticks) {
  int width = 0;
  for (const Tick& tick : ticks) width = std::max(width, text_width(tick.label, text_size));
  return width;
}

/// The pixel at a share of a length.
int offset_of(double share, int length) {
  return std::clamp(static_cast<int>(std::floor(share * length)), 0, length - 1);
}

class Painter {
 public:
  Painter(const Plot& plot, int width, int height) : plot_(plot), axes_(plot), canvas_(width, height) {}

  Canvas paint() && {
    lay_out();
    if (plot_.is_heat_map()) {
      draw_cells();
      draw_colour_bar();
    } else {
      draw_grid();
      draw_lines();
      draw_legend();
    }
    draw_axes();
    return std::move(canvas_);
  }

 private:
  void lay_out() {
    area_.top = 2 * gap + (plot_.title.empty() ? 0 : title_size + gap);
    area_.height =
        canvas_.height() - area_.top - gap - line_height * (plot_.x_label.empty() ? 1 : 2) - tick_length;
    y_ticks_ = axes_.y.ticks(area_.height / room_for_y_tick, plot_.counts_rows());
    area_.left = 2 * gap + (plot_.y_label.empty() ? 0 : line_height) + widest(y_ticks_) + tick_length;
    area_.width = std::max(gap, canvas_.width() - area_.left - right_margin());
    if (plot_.is_heat_map()) make_cells_square();
    x_ticks_ = axes_.x_ticks(area_.width / (widest(axes_.x_ticks(area_.width / 60)) + 5 * gap));
  }

  [[nodiscard]] int right_margin() const {
    if (plot_.is_heat_map()) return 4 * gap + bar_width + tick_length + widest(bar_ticks());
    return std::max(legend_width(), widest(axes_.x_ticks(canvas_.width() / 60)) / 2) + 2 * gap;
  }

  /// An array that is far longer than wide fills the area instead.
  void make_cells_square() {
    const double aspect = plot_.aspect();
    if (aspect > 4 || aspect < 0.25) return;
    const int width = std::clamp(static_cast<int>(area_.height * aspect), 1, area_.width);
    const int height = std::clamp(static_cast<int>(area_.width / aspect), 1, area_.height);
    area_ = {area_.left + (area_.width - width) / 2, area_.top + (area_.height - height) / 2, width, height};
    y_ticks_ = axes_.y.ticks(height / room_for_y_tick, plot_.counts_rows());
  }

  [[nodiscard]] std::vector<Tick> bar_ticks() const {
    return axes_.values.ticks(area_.height / room_for_y_tick);
  }
  [[nodiscard]] int x_of(const Tick& tick) const { return area_.left + offset_of(tick.share, area_.width); }
  [[nodiscard]] int y_of(const Tick& tick, bool is_downward) const {
    return area_.top + offset_of(is_downward ? tick.share : 1 - tick.share, area_.height);
  }

  void draw_axes() {
    canvas_.frame(area_, axis_colour);
    const int below = area_.bottom() + tick_length + line_height / 2,
              beside = area_.left - tick_length - gap / 2;
    for (const Tick& tick : x_ticks_) {
      canvas_.fill({x_of(tick), area_.bottom(), 1, tick_length}, axis_colour);
      draw_text(canvas_, x_of(tick), below, tick.label);
    }
    for (const Tick& tick : y_ticks_) {
      const int y = y_of(tick, plot_.counts_rows());
      canvas_.fill({area_.left - tick_length, y, tick_length, 1}, axis_colour);
      draw_text(canvas_, beside, y, tick.label, {.anchor = 1});
    }
    const int middle = area_.left + area_.width / 2;
    draw_text(canvas_, middle, area_.top - gap - title_size / 2, plot_.title, {.size = title_size});
    draw_text(canvas_, middle, below + line_height, plot_.x_label);
    draw_text(canvas_, beside - widest(y_ticks_) - line_height / 2 - gap / 2, area_.top + area_.height / 2,
              plot_.y_label, {.is_upright = false});
  }

  void draw_grid() {
    for (const Tick& tick : x_ticks_) canvas_.fill({x_of(tick), area_.top, 1, area_.height}, grid_colour);
    for (const Tick& tick : y_ticks_)
      canvas_.fill({area_.left, y_of(tick, false), area_.width, 1}, grid_colour);
  }

  void draw_lines() {
    constexpr double line_radius = 1, dot_radius = 3;
    for (std::size_t i = 0; i < plot_.series.size(); ++i) {
      Stroke stroke(area_);
      trace(plot_, axes_, plot_.series[i], area_.width, area_.height, [&](Point from, Point to) {
        stroke.add(from, to, from.x == to.x && from.y == to.y ? dot_radius : line_radius);
      });
      stroke.paint(canvas_, line_colours[i % line_colours.size()]);
    }
  }

  [[nodiscard]] int legend_width() const {
    int width = 0;
    for (const std::string& label : plot_.labels)
      width = std::max(width, text_width(label, text_size) + 5 * gap);
    return std::min(width, canvas_.width() / 3);
  }

  /// It stands beside the plot, where it hides no data.
  void draw_legend() {
    int y = area_.top + line_height / 2;
    for (std::size_t i = 0; i < plot_.labels.size(); ++i, y += line_height) {
      canvas_.fill({area_.right() + 3 * gap / 2, y - 1, 5 * gap / 2, 3},
                   line_colours[i % line_colours.size()]);
      draw_text(canvas_, area_.right() + 5 * gap, y, plot_.labels[i], {.anchor = 0});
    }
  }

  void draw_cells() {
    const std::vector<double> shares = resample(plot_, axes_, area_.width, area_.height);
    auto share = shares.begin();
    for (int y = area_.top; y < area_.bottom(); ++y) {
      for (int x = area_.left; x < area_.right(); ++x) canvas_.blend(x, y, colours_(*share++));
    }
  }

  void draw_colour_bar() {
    const Box bar{area_.right() + 2 * gap, area_.top, bar_width, area_.height};
    for (int y = 0; y < bar.height; ++y)
      canvas_.fill({bar.left, bar.top + y, bar.width, 1}, colours_(1 - (y + 0.5) / bar.height));
    canvas_.frame(bar, axis_colour);
    for (const Tick& tick : bar_ticks()) {
      canvas_.fill({bar.right(), y_of(tick, false), tick_length, 1}, axis_colour);
      draw_text(canvas_, bar.right() + tick_length + gap / 2, y_of(tick, false), tick.label, {.anchor = 0});
    }
  }

  const Plot& plot_;
  Axes axes_;
  Canvas canvas_;
  ColourMap colours_;
  Box area_;  ///< Of the data.
  std::vector<Tick> x_ticks_, y_ticks_;
};

}  // namespace

Canvas draw_plot(const Plot& plot, int width, int height) { return Painter(plot, width, height).paint(); }

}  // namespace accsh::stdlib::picture
