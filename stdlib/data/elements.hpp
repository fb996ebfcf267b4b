// The numeric types that arrays are made of, and conversions between them that change no value unnoticed.
//
// Like all of this folder it needs nothing of the runtime. A `Fault` from here has no place yet.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace accsh::stdlib::data {

struct Element {
  /// Each is spelled as NumPy does.
  enum class Family : char { boolean = 'b', integer = 'i', natural = 'u', real = 'f', complex = 'c' };

  Family family = Family::real;
  std::size_t bytes = 8;

  [[nodiscard]] bool is_whole() const { return family != Family::real && family != Family::complex; }

  /// The bytes of one part of a complex number, or else of the whole.
  [[nodiscard]] std::size_t part_bytes() const { return family == Family::complex ? bytes / 2 : bytes; }

  /// Whether C has it. Reals of two bytes count too, but can only be read.
  [[nodiscard]] bool exists() const;

  /// As C spells it.
  [[nodiscard]] std::string name() const;

  bool operator==(const Element&) const = default;
};

/// Holds every value of every element exactly.
struct Number {
  long double real = 0, imaginary = 0;
  bool is_whole = false;  ///< It comes from an integer, and so must not be rounded.
};

Number load_number(Element element, const char* from);

/// Rounds a real to the nearest that `element` has. Gives false if any other change would be needed.
[[nodiscard]] bool store_number(const Number& number, Element element, char* to);

/// The shortest text that reads back as the same value: `12`, `0.1`, `3.0`, `nan` or `1.0-2.5j`.
std::string to_text(Element element, const char* from);

/// The extent of each axis. The last varies fastest, as in C.
using Shape = std::vector<std::uint64_t>;

/// The product; a number that no allocation has if that overflows.
std::uint64_t count_of(std::span<const std::uint64_t> shape);

/// "[3][4]"; for no axes, "a single number".
std::string to_text(std::span<const std::uint64_t> shape);

/// An array that someone else owns.
struct View {
  Element element;
  Shape shape;
  const char* data = nullptr;

  [[nodiscard]] std::string_view bytes() const { return {data, count_of(shape) * element.bytes}; }
  [[nodiscard]] const char* at(std::uint64_t index) const { return data + index * element.bytes; }

  /// Of an array that is not complex.
  [[nodiscard]] double real_at(std::uint64_t index) const {
    return static_cast<double>(load_number(element, at(index)).real);
  }
};

}  // namespace accsh::stdlib::data
