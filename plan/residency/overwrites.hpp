// Finds the bytes that a kernel is sure to store to. Memory that no clause fills reads as zeros, and where a
// kernel overwrites it unread, the runtime need not write those first.
//
// Needs: every iteration of a counted nest passes a store whose address is affine, and these addresses leave
// no gap. Counts and strides are known only at the launch, so the last is tested there.
//
//     for (i = 0; i < n; i++)
//       for (j = 0; j < m; j++)                 =>     the 8 * n * m bytes at b
//         if (...) b[i * m + j] = 0;
//         else b[i * m + j] = ...;
#pragma once

#include "analysis/nest.hpp"
#include "plan/kernel.hpp"
#include "support/access_path.hpp"

namespace accsh::plan {

class Overwrites {
 public:
  /// For a kernel after `launch`.
  explicit Overwrites(const Kernel& kernel);
  Overwrites(const Overwrites&) = delete;
  Overwrites& operator=(const Overwrites&) = delete;

  [[nodiscard]] std::vector<KernelAccesses::Run> at(const LaunchValues& values) const;

 private:
  /// `start + strides[0] * counter 0 + ...`
  struct Form {
    Expr start;
    std::vector<Expr> strides;
  };
  /// Stores that every iteration of a nest makes.
  struct Sweep {
    Expr base;
    Form offset;
    std::int64_t bytes = 0;  ///< That one iteration stores from there.
    std::vector<Expr> counts;
    std::vector<Expr> conditions;
    std::vector<std::pair<Scalar, Form>> narrow;  ///< Values in the address, each of which must fit its type.
  };
  class Evaluator;

  [[nodiscard]] bool has_fallback(const ir::If& choice) const;
  void scan(Block& code, const std::vector<Expr>& conditions);
  void scan_nest(ir::For& loop, const std::vector<Expr>& conditions);

  std::vector<std::uint32_t> switches_;
  Block body_;
  Dataflow dataflow_;
  std::vector<Sweep> sweeps_;
};

}  // namespace accsh::plan
