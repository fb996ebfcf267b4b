// Points and boxes, in the space of a nest's counters or of an array's cells.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace accsh::plan::fusion {

constexpr std::size_t axes = 3;
using Point = std::array<std::int64_t, axes>;

inline std::int64_t dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/// For a positive divisor.
template <typename Integer>
Integer floor_divide(Integer value, Integer divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
inline std::int64_t ceiling_divide(std::int64_t value, std::int64_t divisor) {
  return -floor_divide(-value, divisor);
}

/// From `low`, up to but not including `high`.
struct Box {
  Point low{}, high{};

  static Box at(const Point& point) { return {point, {point[0] + 1, point[1] + 1, point[2] + 1}}; }

  [[nodiscard]] std::int64_t length(std::size_t axis) const {
    return std::max<std::int64_t>(high[axis] - low[axis], 0);
  }
  [[nodiscard]] std::int64_t volume() const { return length(0) * length(1) * length(2); }
  [[nodiscard]] bool empty() const { return volume() == 0; }
  [[nodiscard]] bool contains(const Box& other) const { return (*this & other).volume() == other.volume(); }

  Box operator&(Box other) const {
    for (std::size_t axis = 0; axis < axes; ++axis) {
      other.low[axis] = std::max(other.low[axis], low[axis]);
      other.high[axis] = std::min(other.high[axis], high[axis]);
    }
    return other;
  }

  /// The least box around both.
  Box operator|(Box other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      other.low[axis] = std::min(other.low[axis], low[axis]);
      other.high[axis] = std::max(other.high[axis], high[axis]);
    }
    return other;
  }

  Box operator+(const Point& shift) const {
    Box moved = *this;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      moved.low[axis] += shift[axis];
      moved.high[axis] += shift[axis];
    }
    return moved;
  }

  bool operator==(const Box&) const = default;
};

}  // namespace accsh::plan::fusion
