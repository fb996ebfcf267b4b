#include "analysis/launch_test.hpp"

#include <algorithm>

namespace accsh::analysis {

void LaunchTest::for_each_expression(const std::function<void(Expr&)>& apply) {
  std::ranges::for_each(conditions, apply);
  for (Overlap& overlap : overlaps) {
    std::ranges::for_each(overlap.arguments, apply);
    apply(overlap.unless);
  }
}

void LaunchTest::include(const Expr& condition) {
  const auto is_same = [&](const Expr& other) { return ir::same(other, condition); };
  if (ir::constant_of(condition) != 1 && std::ranges::none_of(conditions, is_same))
    conditions.push_back(condition);
}

void LaunchTest::include(const Overlap& overlap) {
  const auto earlier = std::ranges::find_if(overlaps, [&](const Overlap& other) {
    return std::ranges::equal(other.arguments, overlap.arguments, ir::same);
  });
  if (earlier == overlaps.end()) {
    overlaps.push_back(overlap);
  } else if (!ir::same(earlier->unless, overlap.unless)) {
    earlier->unless = both(earlier->unless, overlap.unless);
  }
}

void LaunchTest::include(const LaunchTest& other) {
  for (const Expr& condition : other.conditions) include(condition);
  for (const Overlap& overlap : other.overlaps) include(overlap);
  reads_row_pointers |= other.reads_row_pointers;
}

}  // namespace accsh::analysis
