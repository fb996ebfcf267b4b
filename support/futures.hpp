// The words that the plan and the runtime share to keep the result of a reduction on a GPU, while the host
// only computes with it. plan/futures/host_futures.hpp has the whole picture.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "support/scalar.hpp"

namespace accsh {

namespace ir {
struct Builtin;
}

/// One step of a formula. Each is rounded once, so the host and a GPU give the same bits.
struct Term {
  enum class Kind : std::uint8_t {
    number,  ///< One that the host knows.
    result,  ///< Of a reduction, which it does not know yet.
    negate,
    convert,
    root,
    magnitude,
    add,
    subtract,
    multiply,
    divide,
    minimum,
    maximum,
  };

  Kind kind = Kind::number;
  Scalar type = Scalar::f64;   ///< Or `f32`.
  std::uint32_t argument = 0;  ///< In a kernel: the one that is the number, or points to the result.
  const ir::Builtin* function = nullptr;  ///< Of `root` and `magnitude`.

  [[nodiscard]] std::size_t operands() const { return kind <= Kind::result ? 0 : kind < Kind::add ? 1 : 2; }
  bool operator==(const Term&) const = default;
};

/// In postfix order.
using Formula = std::vector<Term>;

/// A kernel computes this argument for itself, from others that follow its own.
struct ComputedArgument {
  std::uint32_t argument = 0;
  Formula formula;

  bool operator==(const ComputedArgument&) const = default;
};

/// A *place* is the i64 number of a future among those of its thread, or -1 for none. Numbers are f64.
namespace future_call {
/// (count) gives the first of so many new places. Those after it have what the caller has passed.
constexpr std::string_view open = "__accsh_open_futures";
constexpr std::string_view close = "__accsh_close_futures";  ///< (what `open` gave)
constexpr std::string_view has = "__accsh_has_future";       ///< (place) gives the i32 0 or 1.
constexpr std::string_view await = "__accsh_await";          ///< (place) gives its value.
/// (place, Formula, then for each `number` in that a place and, for lack of one, a number)
constexpr std::string_view compute = "__accsh_compute_future";
/// (place for the result, a place for each real parameter) before a call.
constexpr std::string_view pass = "__accsh_pass_futures";
/// (what `open` gave, place) gives the i32 1 if the caller takes that future for the result.
constexpr std::string_view give_back = "__accsh_return_future";
/// (pointer from `map_result`, place): the open region may end with a future for that result.
constexpr std::string_view promise = "__accsh_promise";
/// (index, place): an argument of the next launch.
constexpr std::string_view bind = "__accsh_bind_future";
/// (pointer from `map_result`) gives the i64 distance from there to the result's *echo*, a copy in the
/// device's own memory; or 0.
constexpr std::string_view echo = "__accsh_echo";
}  // namespace future_call

}  // namespace accsh
