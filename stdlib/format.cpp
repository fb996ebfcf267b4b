#include "stdlib/format.hpp"

#include "support/variadic.hpp"

namespace accsh::stdlib {
namespace {

/// What an argument is, and the conversion that would print it.
std::string_view describe(Scalar type) {
  switch (type) {
    case Scalar::u32: return "an unsigned int, which '%u' prints";
    case Scalar::i64: return "a long, which '%ld' prints";
    case Scalar::u64: return "an unsigned long, which '%lu' prints";
    case Scalar::f32:
    case Scalar::f64: return "a double, which '%g' prints";
    case Scalar::f80: return "a long double, which '%Lg' prints";
    case Scalar::ptr: return "a pointer, which '%p' prints";
    default: return is_complex(type) ? "complex; pass its creal and cimag" : "an int, which '%d' prints";
  }
}

}  // namespace

FormatArguments::FormatArguments(const Call& call, Pointer list)
    : call_(call), list_(load_pointer(call, list + va_list_layout::next_argument)) {}

void FormatArguments::seek(std::size_t number) {
  taken_ = number - 1;
  offset_ = 8 * taken_;
}

/// The width of an integer does no harm, nor does an address in its place.
std::int64_t FormatArguments::integer(std::string_view conversion) {
  const auto [type, value] = next(conversion, Scalar::i64);
  if (type == Scalar::ptr) return static_cast<std::int64_t>(value.pointer.address);
  if (!is_integer(type)) fail_type(conversion, "an integer", type);
  return value.integer;
}

double FormatArguments::real(std::string_view conversion) {
  if (imaginary_) return *std::exchange(imaginary_, std::nullopt);
  const auto [type, value] = next(conversion, Scalar::f64);
  if (type == Scalar::c64) {
    imaginary_ = value.c64[1];
    return value.c64[0];
  }
  if (type != Scalar::f64) fail_type(conversion, "a double", type);
  return value.f64;
}

long double FormatArguments::long_real(std::string_view conversion) {
  const auto [type, value] = next(conversion, Scalar::f80);
  if (type != Scalar::f80) fail_type(conversion, "a long double", type);
  return value.f80;
}

Pointer FormatArguments::pointer(std::string_view conversion) {
  const auto [type, value] = next(conversion, Scalar::ptr);
  if (type != Scalar::ptr) fail_type(conversion, "a pointer", type);
  return value.pointer;
}

FormatArguments::Argument FormatArguments::next(std::string_view conversion, Scalar wanted) {
  const std::size_t index = first_ + taken_++;
  if (list_) return next_packed(conversion, wanted);
  if (index >= call_.count) fail_missing(conversion);
  return {call_.types[index], call_.arguments[index]};
}

FormatArguments::Argument FormatArguments::next_packed(std::string_view conversion, Scalar wanted) {
  offset_ = runtime::align_up(list_->address + offset_, align_of(wanted)) - list_->address;
  const Pointer place = *list_ + offset_;
  if (!list_->allows(offset_ + size_of(wanted), false)) fail_missing(conversion);
  offset_ += size_of(wanted);

  runtime::Value value{};
  if (wanted == Scalar::ptr) {
    value.pointer = load_pointer(call_, place);
  } else {
    std::memcpy(&value, readable(call_, place, size_of(wanted)), size_of(wanted));
  }
  return {wanted, value};
}

void FormatArguments::fail_missing(std::string_view conversion) const {
  throw Fault(Kind::format, call_.site->where,
              "'{}' has no argument: '{}' needs at least {} after its format", conversion, call_.site->name,
              taken_);
}

void FormatArguments::fail_type(std::string_view conversion, std::string_view wanted, Scalar given) const {
  throw Fault(Kind::format, call_.site->where, "'{}' needs {}, but argument {} of '{}' is {}", conversion,
              wanted, first_ + taken_, call_.site->name, describe(given));
}

}  // namespace accsh::stdlib
