// The `fusion` pass: one kernel that does the work of a trace of launches.
//
//     for i: t[i] = f(a[i]);                    for each tile, row by row, in registers:
//     for i: b[i] = t[i - 1] + t[i + 1];   =>       t = f(a) on the tile and its halo; b = g(t); store b
//
// Needs: no launch can fault, and each uses what another writes only near its own cell. Pointwise fusion,
// stencil fusion and time tiling are all this one transformation.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plan/fusion/tiling.hpp"

namespace accsh::plan::fusion {

class FusedKernel final : public Fusion {
 public:
  /// As `runtime::Fuser::fuse`. The summaries are `Summary`s, and must outlive this.
  FusedKernel(std::span<const TracedLaunch> trace, const std::vector<bool>& dead);

  [[nodiscard]] const KernelInfo& kernel() const override { return kernel_; }
  [[nodiscard]] Grid grid(std::uint64_t resident_gangs) const override;

  /// It sets `arguments`, and may be called once.
  std::unique_ptr<ir::LoweredKernel> lower();

 private:
  fusion::Grid grid_;
  Demand demand_;
  std::vector<bool> is_stored_;  ///< By array: whatever the launch says.
  Tiling tiling_;
  Kernel kernel_;
};

}  // namespace accsh::plan::fusion
