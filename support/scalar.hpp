// The kinds of value that fit in a register of the IR.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace accsh {

/// `c32` is a pair of `f32`, and so on. `none` stands for void and for aggregates.
enum class Scalar : std::uint8_t {
  none,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f32,
  f64,
  f80,
  c32,
  c64,
  c80,
  ptr
};

constexpr bool is_integer(Scalar s) { return s >= Scalar::i8 && s <= Scalar::u64; }
constexpr bool is_float(Scalar s) { return s >= Scalar::f32 && s <= Scalar::f80; }
constexpr bool is_complex(Scalar s) { return s >= Scalar::c32 && s <= Scalar::c80; }
constexpr bool is_signed(Scalar s) {
  return s == Scalar::i8 || s == Scalar::i16 || s == Scalar::i32 || s == Scalar::i64;
}

/// The type of each half of a complex type, and the reverse.
constexpr Scalar part_of(Scalar complex) { return static_cast<Scalar>(static_cast<int>(complex) - 3); }
constexpr Scalar complex_of(Scalar part) { return static_cast<Scalar>(static_cast<int>(part) + 3); }

/// Bytes in memory.
constexpr std::uint32_t size_of(Scalar s) {
  constexpr std::array<std::uint32_t, 16> sizes{0, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 16, 8, 16, 32, 8};
  return sizes[static_cast<std::size_t>(s)];
}
constexpr std::uint32_t align_of(Scalar s) { return is_complex(s) ? size_of(s) / 2 : size_of(s); }

constexpr std::string_view spelling(Scalar s) {
  constexpr std::array<std::string_view, 16> names{"void", "i8",  "u8",  "i16", "u16", "i32", "u32", "i64",
                                                   "u64",  "f32", "f64", "f80", "c32", "c64", "c80", "ptr"};
  return names[static_cast<std::size_t>(s)];
}

/// The low bits of `bits` that an integer type holds, extended to 64 as its sign demands.
constexpr std::int64_t wrap(Scalar type, std::uint64_t bits) {
  const std::uint32_t spare = 64 - 8 * size_of(type);
  return is_signed(type) ? static_cast<std::int64_t>(bits << spare) >> spare
                         : static_cast<std::int64_t>(bits << spare >> spare);
}

/// How a function is called, once aggregates and `...` have become pointers.
struct Signature {
  Scalar result = Scalar::none;
  std::vector<Scalar> parameters;

  bool operator==(const Signature&) const = default;
};

}  // namespace accsh
