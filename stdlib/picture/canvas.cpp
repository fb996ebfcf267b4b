#include "stdlib/picture/canvas.hpp"

#include <algorithm>
#include <cmath>

namespace accsh::stdlib::picture {
namespace {

std::size_t index_of(int x, int y, int width) {
  return static_cast<std::size_t>(y) * static_cast<std::size_t>(width) + static_cast<std::size_t>(x);
}

double distance_to_segment(Point point, Point from, Point to) {
  const Point along{to.x - from.x, to.y - from.y}, offset{point.x - from.x, point.y - from.y};
  const double square = along.x * along.x + along.y * along.y;
  const double share =
      square == 0 ? 0 : std::clamp((offset.x * along.x + offset.y * along.y) / square, 0.0, 1.0);
  const Point gap{offset.x - share * along.x, offset.y - share * along.y};
  return std::sqrt(gap.x * gap.x + gap.y * gap.y);
}

}  // namespace

Canvas::Canvas(int width, int height)
    : width_(width), height_(height), bytes_(3 * index_of(0, height, width), 255) {}

void Canvas::blend(int x, int y, Colour colour, double cover) {
  if (x < 0 || y < 0 || x >= width_ || y >= height_) return;
  std::uint8_t* channel = &bytes_[3 * index_of(x, y, width_)];
  for (const std::uint8_t value : {colour.red, colour.green, colour.blue}) {
    *channel = static_cast<std::uint8_t>(std::lround(*channel + cover * (value - *channel)));
    ++channel;
  }
}

void Canvas::fill(Box box, Colour colour) {
  for (int y = box.top; y < box.bottom(); ++y) {
    for (int x = box.left; x < box.right(); ++x) blend(x, y, colour);
  }
}

void Canvas::frame(Box box, Colour colour) {
  for (const int y : {box.top - 1, box.bottom()}) fill({box.left - 1, y, box.width + 2, 1}, colour);
  for (const int x : {box.left - 1, box.right()}) fill({x, box.top, 1, box.height}, colour);
}

Stroke::Stroke(Box box) : box_(box), cover_(index_of(0, box.height, box.width)) {}

void Stroke::add(Point from, Point to, double radius) {
  const double reach = radius + 1;
  const auto first = [&](double a, double b) {
    return std::max(0, static_cast<int>(std::min(a, b) - reach));
  };
  const auto end = [&](double a, double b, int size) {
    return std::min(size, static_cast<int>(std::max(a, b) + reach) + 1);
  };
  // Where the segment is at a height, so that a slanted one does not cost its whole rectangle.
  const auto x_at = [&](double y, double if_level) {
    return from.y == to.y ? if_level
                          : std::lerp(from.x, to.x, std::clamp((y - from.y) / (to.y - from.y), 0.0, 1.0));
  };
  for (int y = first(from.y, to.y); y < end(from.y, to.y, box_.height); ++y) {
    const double above = x_at(y - reach, from.x), below = x_at(y + 1 + reach, to.x);
    for (int x = first(above, below); x < end(above, below, box_.width); ++x) {
      const double cover =
          std::clamp(radius + 0.5 - distance_to_segment({x + 0.5, y + 0.5}, from, to), 0.0, 1.0);
      std::uint8_t& cell = cover_[index_of(x, y, box_.width)];
      cell = std::max(cell, static_cast<std::uint8_t>(255 * cover));
    }
  }
}

void Stroke::paint(Canvas& canvas, Colour colour) const {
  for (int y = 0; y < box_.height; ++y) {
    for (int x = 0; x < box_.width; ++x) {
      if (const std::uint8_t cover = cover_[index_of(x, y, box_.width)])
        canvas.blend(box_.left + x, box_.top + y, colour, cover / 255.0);
    }
  }
}

}  // namespace accsh::stdlib::picture
