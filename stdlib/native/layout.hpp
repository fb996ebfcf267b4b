// What a call between a script and native code needs to know of its C types. It outlives the types, and
// calls that are alike compare equal.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/types.hpp"

namespace accsh::stdlib::native {

/// Where pointers lie in an object of some type.
struct Shape {
  /// A member, or a row of `count` elements.
  struct Part {
    enum class What : std::uint8_t { record, data_pointer, function_pointer };

    What what = What::record;
    std::uint64_t offset = 0;
    std::uint64_t count = 1;
    std::uint32_t shape = 0;  ///< Of the record, or of what is pointed to.
    bool is_const = false;    ///< What is pointed to.

    auto operator<=>(const Part&) const = default;
  };

  std::uint64_t size = 0;
  std::vector<Part> parts;

  auto operator<=>(const Shape&) const = default;
};

/// What passes eight bytes of a struct or union, in the x86-64 psABI (3.2.3).
enum class Carrier : std::uint8_t { none, integer, sse, x87, memory };

/// An argument or a result.
struct Passed {
  Scalar scalar = Scalar::none;  ///< `none` for void, and for a record.
  bool is_record = false;
  bool is_string = false;  ///< A `const char*`.
  std::uint32_t align = 1;
  std::uint64_t size = 0;
  std::uint32_t shape = 0;
  std::vector<Carrier> carriers;  ///< Of a record: one for each register, or a lone `x87` or `memory`.

  auto operator<=>(const Passed&) const = default;
};

struct CallLayout {
  CallLayout(const ir::Type& result_type, std::span<const ir::Type* const> argument_types);

  Passed result;
  std::vector<Passed> arguments;
  std::vector<Shape> shapes;
  bool has_stored_functions = false;  ///< What passes leads to a place for a function's address.

  auto operator<=>(const CallLayout&) const = default;
};

}  // namespace accsh::stdlib::native
