// A plot in the cells of a terminal.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "stdlib/picture/plot.hpp"
#include "stdlib/utf8.hpp"

namespace accsh::stdlib::picture {
namespace {

constexpr int most_columns = 60, line_rows = 12, most_map_rows = 20;
constexpr std::string_view plain = "\x1b[0m";

/// The rows of the area of the data, as they are printed.
struct Area {
  int columns = 0;
  std::vector<std::string> rows;
  std::string key;  ///< What the colours or shades mean.
};

std::size_t cell_at(double place, std::size_t count) {
  return static_cast<std::size_t>(std::clamp(place, 0.0, static_cast<double>(count) - 1));
}

std::string in_series_colour(std::string_view text, std::size_t series, bool has_colour) {
  constexpr std::array codes{34, 33, 32, 31, 35, 36};
  return has_colour ? fmt::format("\x1b[{}m{}{}", codes[series % codes.size()], text, plain)
                    : std::string(text);
}

/// A Braille letter has two dots across and four down.
class Dots {
 public:
  static constexpr int width = 2 * most_columns, height = 4 * line_rows;

  void add_line(Point from, Point to, std::size_t series) {
    constexpr std::array<std::array<wchar_t, 2>, 4> bits{{{1, 8}, {2, 16}, {4, 32}, {64, 128}}};
    const int steps = 1 + static_cast<int>(std::max(std::fabs(to.x - from.x), std::fabs(to.y - from.y)));
    for (int step = 0; step <= steps; ++step) {
      const double share = static_cast<double>(step) / steps;
      const std::size_t x = cell_at(std::lerp(from.x, to.x, share), width);
      const std::size_t y = cell_at(std::lerp(from.y, to.y, share), height);
      Cell& cell = cells_[y / 4][x / 2];
      cell = {cell.dots | bits[y % 4][x % 2], series};
    }
  }

  [[nodiscard]] std::vector<std::string> rows(bool has_colour) const {
    constexpr wchar_t no_dots = 0x2800;
    std::vector<std::string> rows;
    for (const auto& cells : cells_) {
      std::string& row = rows.emplace_back();
      for (const auto [dots, series] : cells)
        row += dots == 0
                   ? " "
                   : in_series_colour(utf8::narrow(std::wstring(1, no_dots | dots)), series, has_colour);
    }
    return rows;
  }

 private:
  struct Cell {
    wchar_t dots = 0;
    std::size_t series = 0;
  };

  std::array<std::array<Cell, most_columns>, line_rows> cells_{};
};

Area line_area(const Plot& plot, const Axes& axes, bool has_colour) {
  Dots dots;
  for (std::size_t i = 0; i < plot.series.size(); ++i) {
    trace(plot, axes, plot.series[i], Dots::width, Dots::height,
          [&](Point from, Point to) { dots.add_line(from, to, i); });
  }
  Area area{most_columns, dots.rows(has_colour && plot.series.size() > 1)};
  for (std::size_t i = 0; i < plot.labels.size(); ++i)
    area.key += fmt::format("{} {}  ", in_series_colour("──", i, has_colour), plot.labels[i]);
  return area;
}

/// Shows two shares, one above the other.
class Shader {
 public:
  explicit Shader(bool has_colour) : has_colour_(has_colour) {}

  std::string operator()(double upper, double lower) const {
    if (has_colour_) return fmt::format("\x1b[38;2;{};48;2;{}m▀{}", code(upper), code(lower), plain);
    constexpr std::array<std::string_view, 5> shades{" ", "░", "▒", "▓", "█"};
    const double mean = (upper + lower) / 2;
    return std::string(std::isnan(mean) ? "?" : shades[cell_at(mean * shades.size(), shades.size())]);
  }

 private:
  [[nodiscard]] std::string code(double share) const {
    const Colour colour = colours_(share);
    return fmt::format("{};{};{}", colour.red, colour.green, colour.blue);
  }

  bool has_colour_;
  ColourMap colours_;
};

/// Writes the labels along `columns` cells, but for any that would touch another.
std::string labels_along(const std::vector<Tick>& ticks, int columns, std::size_t indent) {
  std::string line;
  for (const Tick& tick : ticks) {
    const std::size_t middle = indent + cell_at(tick.share * columns, static_cast<std::size_t>(columns));
    const std::size_t start = middle - std::min(middle, tick.label.size() / 2);
    if (line.empty() || start > line.size()) line.append(start - line.size(), ' ') += tick.label;
  }
  return line;
}

Area map_area(const Plot& plot, const Axes& axes, bool has_colour) {
  constexpr int key_columns = 40;
  const double aspect = std::clamp(plot.aspect(), 0.5, 6.0);
  const int rows = std::min(most_map_rows, static_cast<int>(most_columns / aspect / 2));
  Area area{static_cast<int>(2 * rows * aspect)};
  const std::vector<double> shares = resample(plot, axes, area.columns, 2 * rows);
  const Shader shade(has_colour);
  for (auto upper = shares.begin(); upper != shares.end(); upper += area.columns) {
    std::string& row = area.rows.emplace_back();
    for (int x = 0; x < area.columns; ++x, ++upper) row += shade(*upper, upper[area.columns]);
  }
  area.key = "  │";
  for (int x = 0; x < key_columns; ++x) area.key += shade((x + 0.5) / key_columns, (x + 0.5) / key_columns);
  area.key += fmt::format("│\n{}", labels_along(axes.values.ticks(5), key_columns, 3));
  return area;
}

}  // namespace

std::string print_plot(const Plot& plot, bool has_colour) {
  const Axes axes(plot);
  const bool is_downward = plot.counts_rows();
  const Area area = plot.is_heat_map() ? map_area(plot, axes, has_colour) : line_area(plot, axes, has_colour);
  const std::size_t rows = area.rows.size();

  std::vector<std::string> labels(rows);
  std::size_t margin = 0;
  for (const Tick& tick : axes.y.ticks(static_cast<int>(rows / 2), is_downward)) {
    labels[cell_at((is_downward ? tick.share : 1 - tick.share) * static_cast<double>(rows), rows)] =
        tick.label;
    margin = std::max(margin, tick.label.size());
  }
  const std::vector<Tick> x_ticks = axes.x_ticks(area.columns / 8);
  std::wstring rule(static_cast<std::size_t>(area.columns), L'─');
  for (const Tick& tick : x_ticks) rule[cell_at(tick.share * area.columns, rule.size())] = L'┬';

  std::string text;
  const auto add_line = [&](std::string_view line) {
    if (const std::size_t last = line.find_last_not_of(' '); last != std::string_view::npos)
      (text += line.substr(0, last + 1)) += '\n';
  };
  const auto centred = [&](std::string_view words) {
    return fmt::format("{:{}}{:^{}}", "", margin + 2, words, area.columns);
  };
  add_line(centred(plot.title));
  add_line(plot.y_label);
  for (std::size_t row = 0; row < rows; ++row)
    add_line(
        fmt::format("{:>{}} {}{}", labels[row], margin, labels[row].empty() ? "│" : "┤", area.rows[row]));
  add_line(fmt::format("{:{}}└{}", "", margin + 1, utf8::narrow(rule)));
  add_line(labels_along(x_ticks, area.columns, margin + 2));
  add_line(centred(plot.x_label));
  add_line(area.key);
  return text;
}

}  // namespace accsh::stdlib::picture
