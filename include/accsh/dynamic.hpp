// For a host that learns a script's types only as it runs, such as a binding for another language.
#pragma once

#include <accsh/reports.hpp>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace accsh {

/// A script's function, from `Engine::functions`. Types are spelled as in C, with no typedef names.
struct Prototype {
  struct Parameter {
    std::string name;
    std::string type;
  };

  std::string name;
  std::string result;
  std::vector<Parameter> parameters;
  bool is_variadic = false;
  std::string text;  ///< All of it: "void scale(float a, float *x)".
  Place place;
};

/// An array of the host's, which a script has for one call, with no copy and with its bounds.
struct Buffer {
  enum class Family { boolean, signed_integer, unsigned_integer, real, complex };

  const void* data = nullptr;
  std::size_t size = 0;  ///< In elements.
  Family family = Family::real;
  std::size_t element_bytes = sizeof(double);
  bool is_writable = false;

  /// As a `DeviceSpan`, except that the script's work follows what CUDA's default stream has queued.
  bool is_on_device = false;
};

/// A script's pointer, which the host can only keep and pass back to the same engine.
struct Reference {
  std::uint64_t address = 0;
  std::string target;  ///< The type that it points to, without `const`.
  bool is_const = false;
};

/// `std::monostate` is a null pointer, and the result of a `void` function. A `char*` is text.
using Value = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::complex<double>,
                           std::string, Buffer, Reference>;

}  // namespace accsh
