// What the dependence analysis leaves to be tested when a kernel is launched.
#pragma once

#include "analysis/terms.hpp"

namespace accsh::analysis {

/// Its expressions are invariant in the nest. They may fault, as the nest may never evaluate them.
struct LaunchTest {
  /// The arguments of the builtin `apart`, and what else would make that test needless.
  struct Overlap {
    std::vector<Expr> arguments;
    Expr unless;
  };

  std::vector<Expr> conditions;
  std::vector<Overlap> overlaps;
  bool reads_row_pointers = false;

  [[nodiscard]] bool is_empty() const { return conditions.empty() && overlaps.empty(); }
  void for_each_expression(const std::function<void(Expr&)>& apply);

  /// These keep each test once.
  void include(const Expr& condition);
  void include(const Overlap& overlap);
  void include(const LaunchTest& other);
};

}  // namespace accsh::analysis
