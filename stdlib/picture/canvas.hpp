// Pixels, and the few things that plots draw on them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace accsh::stdlib::picture {

struct Colour {
  std::uint8_t red = 0, green = 0, blue = 0;
};

struct Point {
  double x = 0, y = 0;
};

/// In pixels, from the top left.
struct Box {
  int left = 0, top = 0, width = 0, height = 0;

  [[nodiscard]] int right() const { return left + width; }
  [[nodiscard]] int bottom() const { return top + height; }
};

/// What lies outside is not drawn.
class Canvas {
 public:
  /// It starts white.
  Canvas(int width, int height);

  /// `cover` is from 0 to 1.
  void blend(int x, int y, Colour colour, double cover = 1);
  void fill(Box box, Colour colour);

  /// A line of one pixel around `box`.
  void frame(Box box, Colour colour);

  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }
  [[nodiscard]] std::span<const std::uint8_t> bytes() const { return bytes_; }

 private:
  int width_, height_;
  std::vector<std::uint8_t> bytes_;
};

/// Smooth lines with round ends, which are no darker where they overlap.
class Stroke {
 public:
  explicit Stroke(Box box);

  /// The points are measured from the box's corner, and lie within it.
  void add(Point from, Point to, double radius);
  void paint(Canvas& canvas, Colour colour) const;

 private:
  Box box_;
  std::vector<std::uint8_t> cover_;
};

}  // namespace accsh::stdlib::picture
