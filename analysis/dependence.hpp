// Whether the iterations of a loop touch different memory.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/launch_test.hpp"
#include "analysis/nest.hpp"
#include "analysis/subscripts.hpp"

namespace accsh::analysis {

struct Verdict {
  std::optional<std::string> dependence;  ///< Why the iterations must run in order, if they must.
  LaunchTest test;                        ///< Otherwise they are independent where this holds.
};

/// Judges the loops of one nest. Scalars that no pointer reaches are not its concern.
class Dependences {
 public:
  /// Unless `can_test`, a loop that needs a test at launch counts as dependent. `around` is of the region.
  Dependences(ir::For& nest, const PointsTo& around, bool can_test);

  /// `loop` is the nest's own, or inside it. If it is independent, its count is right too.
  /// `eager` are expressions in it that parallel iterations evaluate more often than the loop as written.
  [[nodiscard]] Verdict judge(const ir::For& loop, std::span<const Expr> eager = {}) const;

 private:
  /// Gives false if no test could show the nest's guesses right.
  bool survey(ir::For& nest, Nest::Trust trust);
  /// Adds to `test` what shows that no iteration can fault in the expression; false if nothing can.
  bool require_harmless(const Expr& expr, const SubscriptTests& tests, LaunchTest& test) const;

  const PointsTo& around_;
  bool can_test_;
  std::optional<Nest> nest_;
  std::vector<NestAccess> accesses_;
  std::vector<std::vector<NestLevel>> loops_;
  LaunchTest guesses_;
};

}  // namespace accsh::analysis
