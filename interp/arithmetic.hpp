// The arithmetic of the IR on C++ numbers. Nothing in it is undefined, and nothing traps.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace accsh::interp::arithmetic {

/// The type in which T is added, subtracted and multiplied: one that wraps, and is never promoted to int.
template <typename T>
using Wrapping = std::conditional_t<std::floating_point<T>, T,
                                    std::conditional_t<(sizeof(T) <= 4), std::uint32_t, std::uint64_t>>;

template <typename T>
T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
T subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <typename T>
T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <typename T>
T negate(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

/// An integer divisor is not zero. The processor would trap on the least integer divided by -1.
template <typename T>
T divide(T a, T b) {
  if (std::signed_integral<T> && b == static_cast<T>(-1)) return negate(a);
  return static_cast<T>(a / b);
}

template <std::integral T>
T remainder(T a, T b) {
  if (std::signed_integral<T> && b == static_cast<T>(-1)) return 0;
  return static_cast<T>(a % b);
}

template <typename T>
T minimum(T a, T b) {
  if constexpr (std::floating_point<T>) {
    return std::fmin(a, b);
  } else {
    return std::min(a, b);
  }
}

template <typename T>
T maximum(T a, T b) {
  if constexpr (std::floating_point<T>) {
    return std::fmax(a, b);
  } else {
    return std::max(a, b);
  }
}

template <std::integral T>
T shift_left(T a, std::uint64_t count) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) << count % (8 * sizeof(T)));
}

template <std::integral T>
T shift_right(T a, std::uint64_t count) {
  return static_cast<T>(a >> count % (8 * sizeof(T)));
}

/// From a float, as x86 does it: what a signed integer cannot hold becomes its least value, and the upper
/// half of u64 is reached through i64.
template <typename To, std::floating_point From>
To convert(From value) {
  if constexpr (std::floating_point<To>) {
    return static_cast<To>(value);
  } else if constexpr (std::signed_integral<To>) {
    constexpr To least = std::numeric_limits<To>::min();
    return std::abs(value) < -static_cast<From>(least) ? static_cast<To>(value) : least;
  } else {
    constexpr To half = To{1} << 63;
    if (value >= static_cast<From>(half)) {
      return static_cast<To>(convert<std::int64_t>(value - static_cast<From>(half))) ^ half;
    }
    return static_cast<To>(convert<std::int64_t>(value));
  }
}

}  // namespace accsh::interp::arithmetic
