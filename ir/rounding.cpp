#include "ir/rounding.hpp"

#include <algorithm>
#include <array>

#include "ir/builtin.hpp"

namespace accsh::ir {

std::optional<std::size_t> fused_operand(const Node& node) {
  const bool is_sum = node.op == Op::add || node.op == Op::subtract;
  if (!is_sum || (node.type != Scalar::f32 && node.type != Scalar::f64) || node.is_uncontracted())
    return std::nullopt;
  for (const std::size_t index : {0, 1}) {
    if (node.operands[index]->op == Op::multiply && !node.operands[index]->is_uncontracted()) return index;
  }
  return std::nullopt;
}

bool is_square(const Node& node) {
  if (node.op != Op::math || (node.builtin()->name != "pow" && node.builtin()->name != "powf")) return false;
  return node.operands[1]->op == Op::constant && node.operands[1]->floating() == 2;
}

bool is_exact(const Builtin& function) {
  constexpr std::array<std::string_view, 14> stems{"sqrt",  "fabs",  "copysign", "floor",     "ceil",
                                                   "trunc", "round", "rint",     "nearbyint", "fma",
                                                   "fmin",  "fmax",  "fmod",     "ldexp"};
  const bool has_suffix = function.signature.result != Scalar::f64;
  return std::ranges::count(stems, function.name.substr(0, function.name.size() - (has_suffix ? 1 : 0))) != 0;
}

}  // namespace accsh::ir
