#include "plan/fusion/fused_kernel.hpp"

#include <algorithm>
#include <string>

#include "plan/fusion/band_walk.hpp"
#include "plan/fusion/costs.hpp"
#include "plan/fusion/warp_walk.hpp"
#include "plan/gpu/folds.hpp"
#include "plan/passes.hpp"

namespace accsh::plan::fusion {

FusedKernel::FusedKernel(std::span<const TracedLaunch> trace, const std::vector<bool>& dead)
    : grid_(lay_on_grid(trace)), demand_(find_demand(grid_)) {
  if (demand_.owned.empty()) throw FusionObstacle("they do nothing");
  for (const GridArray& array : grid_.arrays) {
    arrays.push_back(array);
    is_stored_.push_back(!dead[array.block]);
  }
  const bool is_gpu = grid_.processor() == Processor::gpu;
  tiling_ = is_gpu ? choose_tiling(grid_, demand_, is_stored_) : choose_bands(grid_, demand_, is_stored_);
  keeps_inputs = demand_.keeps_inputs;
  for (const Summary* launch : grid_.launches)
    seconds = std::max(seconds, tiling_.seconds + folding_seconds(*launch));
  unfused_seconds = fusion::unfused_seconds(grid_);
  variant = {.processor = grid_.processor(),
             .has_distinct_pointers = true,
             .workers = static_cast<std::uint32_t>(tiling_.workers),
             .lanes = is_gpu ? warp : 1};
  kernel_.site = grid_.launches[0]->kernel().site;
  kernel_.pipeline = grid_.launches[0]->kernel().pipeline;
  kernel_.layout = KernelInfo::Layout::flat;
  kernel_.levels = {true, true, true};
}

Fusion::Grid FusedKernel::grid(std::uint64_t resident_gangs) const {
  return variant.processor == Processor::gpu ? tiling_.grid(resident_gangs) : grid_of_bands(tiling_);
}

std::unique_ptr<ir::LoweredKernel> FusedKernel::lower() {
  auto lowered = std::make_unique<ir::LoweredKernel>();
  lowered->name = "fused_" + std::to_string(kernel_.site.where.line);
  lowered->variant = variant;
  lowered->fuses = fuses_products(variant.processor);
  lowered->polls = false;
  lowered->entry = lowered->functions.emplace_back(lowered->arena.add(
      ir::Function{.name = lowered->name, .where = kernel_.site.where, .is_defined = true}));
  Lowering lowering(kernel_, *lowered, true);
  StageWriter stages(grid_, demand_, is_stored_, kernel_, lowering, arguments);
  stages.write([&](Emitter& out) {
    variant.processor == Processor::gpu ? walk_by_warps(stages, tiling_, out)
                                        : walk_by_bands(stages, tiling_, out);
  });
  return lowered;
}

}  // namespace accsh::plan::fusion
