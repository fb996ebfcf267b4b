// Folds the partial results of a GPU's threads, always in the same order.
#pragma once

#include "plan/lowering.hpp"
#include "plan/reductions/reduce.hpp"

namespace accsh::plan {

constexpr std::uint32_t warp = 32;

class GpuFolds {
 public:
  explicit GpuFolds(Lowering& lowering) : lowering_(lowering) {}

  /// Leaves the result with each thread of the group.
  void across_threads(const Fold& fold, Emitter& out);

  /// For a reduced row, which all threads of the gang reach together. Its first lane has the results when it
  /// runs `finish`. If several gangs share the row, only the last of them to arrive does.
  void across_row(const std::vector<Fold>& folds, Stmt finish, Emitter& out);

 private:
  void across_lanes(const Fold& fold, Emitter& out);
  void across_warps(const Fold& fold, std::uint32_t threads, Emitter& out);
  void across_column(const Fold& fold, Emitter& out);
  Expr take_ticket(Block& as_last, Emitter& out);
  Expr slot(Scalar type, std::uint32_t count, const Expr& index);

  Lowering& lowering_;

  std::map<std::uint64_t, Expr> shared_;  ///< By size. Each fold is done with it before the next begins.
  Variable* tickets_ = nullptr;
};

}  // namespace accsh::plan
