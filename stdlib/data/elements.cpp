#include "stdlib/data/elements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace accsh::stdlib::data {
namespace {

using Family = Element::Family;

/// The rest of a `long double` is padding.
constexpr std::size_t extended_bytes = 10;

template <typename T>
T read_as(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

float from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 0x1F;
  const auto fraction = static_cast<float>(bits & 0x3FF);
  float magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0x1F) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

long double load_real(std::size_t bytes, const char* from) {
  switch (bytes) {
    case 2: return from_half(read_as<std::uint16_t>(from));
    case 4: return read_as<float>(from);
    case 8: return read_as<double>(from);
    default: return read_as<long double>(from);
  }
}

template <typename Signed>
long double load_whole(bool has_sign, const char* from) {
  if (has_sign) return read_as<Signed>(from);
  return read_as<std::make_unsigned_t<Signed>>(from);
}

long double load_whole(Element element, const char* from) {
  const bool has_sign = element.family == Family::integer;
  switch (element.bytes) {
    case 1: return element.family == Family::boolean ? *from != 0 : load_whole<std::int8_t>(has_sign, from);
    case 2: return load_whole<std::int16_t>(has_sign, from);
    case 4: return load_whole<std::int32_t>(has_sign, from);
    default: return load_whole<std::int64_t>(has_sign, from);
  }
}

template <typename Real>
bool store_as(long double value, bool is_whole, char* to) {
  const auto rounded = static_cast<Real>(value);
  std::memcpy(to, &rounded, std::min(sizeof rounded, extended_bytes));
  return is_whole ? rounded == value : !std::isinf(rounded) || std::isinf(value);
}

bool store_real(long double value, bool is_whole, std::size_t bytes, char* to) {
  switch (bytes) {
    case 4: return store_as<float>(value, is_whole, to);
    case 8: return store_as<double>(value, is_whole, to);
    default: return store_as<long double>(value, is_whole, to);
  }
}

bool store_whole(long double value, Element element, char* to) {
  const bool has_sign = element.family == Family::integer;
  const std::size_t bits = element.family == Family::boolean ? 1 : 8 * element.bytes - (has_sign ? 1 : 0);
  const long double most = UINT64_MAX >> (64 - bits);
  if (!(value <= most && value >= (has_sign ? -most - 1 : 0))) return false;
  const auto magnitude = static_cast<std::uint64_t>(std::fabs(value));
  const std::uint64_t pattern = value < 0 ? -magnitude : magnitude;
  std::memcpy(to, &pattern, element.bytes);
  return magnitude == std::fabs(value);
}

template <typename T>
std::string shortest(T value) {
  std::array<char, 48> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string real_text(long double value, std::size_t bytes) {
  if (std::isnan(value)) return "nan";
  std::string text = bytes <= 4   ? shortest(static_cast<float>(value))
                     : bytes == 8 ? shortest(static_cast<double>(value))
                                  : shortest(value);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

}  // namespace

bool Element::exists() const {
  if (!std::has_single_bit(bytes)) return false;
  switch (family) {
    case Family::boolean: return bytes == 1;
    case Family::integer:
    case Family::natural: return bytes <= 8;
    case Family::real: return bytes >= 2 && bytes <= 16;
    case Family::complex: return bytes >= 8 && bytes <= 32;
  }
  return false;
}

std::string Element::name() const {
  constexpr std::array<std::string_view, 4> wholes{"char", "short", "int", "long"};
  constexpr std::array<std::string_view, 5> reals{"", "_Float16", "float", "double", "long double"};
  const auto size = static_cast<std::size_t>(std::countr_zero(part_bytes()));
  switch (family) {
    case Family::boolean: return "bool";
    case Family::integer: return fmt::format("{}{}", bytes == 1 ? "signed " : "", wholes.at(size));
    case Family::natural: return fmt::format("unsigned {}", wholes.at(size));
    default: return fmt::format("{}{}", reals.at(size), family == Family::complex ? " _Complex" : "");
  }
}

Number load_number(Element element, const char* from) {
  if (element.is_whole()) return {.real = load_whole(element, from), .is_whole = true};
  const std::size_t part = element.part_bytes();
  return {load_real(part, from), element.family == Family::complex ? load_real(part, from + part) : 0};
}

bool store_number(const Number& number, Element element, char* to) {
  const std::size_t part = element.part_bytes();
  if (element.family == Family::complex) {
    return store_real(number.real, number.is_whole, part, to) &&
           store_real(number.imaginary, false, part, to + part);
  }
  if (number.imaginary != 0) return false;
  return element.is_whole() ? store_whole(number.real, element, to)
                            : store_real(number.real, number.is_whole, part, to);
}

std::string to_text(Element element, const char* from) {
  const Number number = load_number(element, from);
  if (element.is_whole()) {
    return number.real < 0 ? shortest(static_cast<std::int64_t>(number.real))
                           : shortest(static_cast<std::uint64_t>(number.real));
  }
  std::string real = real_text(number.real, element.part_bytes());
  if (element.family != Family::complex) return real;
  const std::string imaginary = real_text(number.imaginary, element.part_bytes());
  return fmt::format("{}{}{}j", real, imaginary.starts_with('-') ? "" : "+", imaginary);
}

std::uint64_t count_of(std::span<const std::uint64_t> shape) {
  std::uint64_t count = 1;
  for (const std::uint64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count)) count = UINT64_MAX;
  }
  return count;
}

std::string to_text(std::span<const std::uint64_t> shape) {
  std::string text = shape.empty() ? "a single number" : "";
  for (const std::uint64_t extent : shape) text += fmt::format("[{}]", extent);
  return text;
}

}  // namespace accsh::stdlib::data
