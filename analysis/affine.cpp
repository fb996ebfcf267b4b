#include "analysis/affine.hpp"

namespace accsh::analysis {

Interval interval_of(Interval start, std::span<const Progression> terms) {
  for (const auto& [stride, last] : terms) {
    const Expr span = multiply(stride, last);
    if (const auto constant = ir::constant_of(stride)) {
      Expr& end = *constant > 0 ? start.high : start.low;
      end = add(end, span);
    } else {
      start = {add(start.low, minimum(span, i64(0))), add(start.high, maximum(span, i64(0)))};
    }
  }
  return start;
}

}  // namespace accsh::analysis
