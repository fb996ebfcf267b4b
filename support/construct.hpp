// A directive as the reports of a run name it. The plan describes it, and the runtime's listener hears of it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "support/source.hpp"

namespace accsh {

struct Construct {
  enum class Kind : std::uint8_t {
    parallel,
    serial,
    kernels,
    target,
    parallel_for,
    data,
    enter,
    exit,
    update,
    wait
  };

  Site site;  ///< The directive, and the function that holds it.
  Kind kind = Kind::parallel;

  // Lines of the same file; 0 for none.
  std::uint32_t last_line = 0;                   ///< Of its data clauses.
  std::uint32_t function = 0;                    ///< None at top level.
  std::uint32_t outer_loop = 0, inner_loop = 0;  ///< Of the host's loops around it in that function.

  /// Whether it has a body, at whose end its clauses are undone.
  [[nodiscard]] bool is_region() const { return kind <= Kind::data; }

  [[nodiscard]] std::string_view name() const {
    constexpr std::array names{"parallel", "serial",     "kernels",   "target", "parallel for",
                               "data",     "enter data", "exit data", "update", "wait"};
    return names.at(static_cast<std::size_t>(kind));
  }
};

/// The builtins that stand around a construct. The library has them only if the runtime has a listener.
namespace construct_call {

/// (the members of `Construct` after `site`, which is the call's), as i64.
constexpr std::string_view entered = "__accsh_entered";
constexpr std::string_view left = "__accsh_left";

}  // namespace construct_call

}  // namespace accsh
