// Whether the iterations of a loop touch different memory.
#pragma once

#include <optional>
#include <string>

#include "plan/context.hpp"
#include "plan/nest.hpp"

namespace accsh::plan {

/// What is left to test when the kernel is launched. Its expressions are invariant in the nest.
struct LaunchTest {
  /// The arguments of the builtin `apart`, and what else would make that test needless.
  struct Overlap {
    std::vector<Expr> arguments;
    Expr unless;
  };
  std::vector<Expr> conditions;
  std::vector<Overlap> overlaps;

  [[nodiscard]] bool is_empty() const { return conditions.empty() && overlaps.empty(); }

  void rewrite(const ir::Replace& replace);

  /// These keep each test once.
  void include(const Expr& condition);
  void include(const Overlap& overlap);
  void include(const LaunchTest& other);
};

struct Verdict {
  std::optional<std::string> dependence;  ///< Why the iterations must run in order, if they must.
  LaunchTest test;                        ///< Otherwise they are independent where this holds.
};

/// Judges the accesses to memory of `loop`, which is the nest's own or inside it. Scalars are not its
/// concern.
Verdict find_dependence(const Nest& nest, const std::vector<NestAccess>& accesses, const ir::For& loop);

/// Emits host code for a test, and gives its result.
Expr emit_launch_test(const Context& context, const LaunchTest& test, Emitter& out);

}  // namespace accsh::plan
