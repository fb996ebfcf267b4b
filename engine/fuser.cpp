#include "engine/fuser.hpp"

#include "engine/back_ends.hpp"
#include "ir/verify.hpp"
#include "plan/fusion/fused_kernel.hpp"
#include "plan/futures/formulas.hpp"
#include "support/native_thread.hpp"

namespace accsh::engine {

bool PlanFuser::has_checks() const { return back_ends_.has_checks(); }

std::unique_ptr<LaunchSummary> PlanFuser::summarize(const LaunchPattern& pattern) {
  std::unique_ptr<LaunchSummary> summary;
  on_large_stack([&] { summary = std::make_unique<plan::fusion::Summary>(pattern); });
  return summary;
}

std::unique_ptr<Fusion> PlanFuser::fuse(std::span<const TracedLaunch> trace, const std::vector<bool>& dead) {
  std::unique_ptr<Fusion> fusion;
  on_large_stack([&] { fusion = std::make_unique<plan::fusion::FusedKernel>(trace, dead); });
  return fusion;
}

const KernelInfo* PlanFuser::computing(const KernelInfo& kernel,
                                       const std::vector<ComputedArgument>& arguments) {
  return plan::computing(kernel, arguments);
}

runtime::KernelCode PlanFuser::compile(Fusion& fusion, int architecture) {
  runtime::KernelCode code;
  on_large_stack([&] {
    const std::shared_ptr<const ir::LoweredKernel> lowered =
        static_cast<plan::fusion::FusedKernel&>(fusion).lower();
    ir::verify(*lowered->entry);
    code = back_ends_.compile_fused(lowered, architecture);
  });
  return code;
}

}  // namespace accsh::engine
