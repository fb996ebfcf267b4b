#include "runtime/launch_shape.hpp"

#include <algorithm>
#include <bit>

namespace accsh::runtime {
namespace {

using Layout = KernelInfo::Layout;
using Grid = std::array<std::uint64_t, 3>;

constexpr std::uint64_t warp = 32;
constexpr std::uint64_t usual_block = 256;
constexpr std::uint64_t largest_block = 1024;
constexpr Grid largest_grid{0x7FFF'FFFF, 0xFFFF, 0xFFFF};

/// A grid is cut down rather than ask for more scratch memory than this.
constexpr std::uint64_t scratch_budget = std::uint64_t{1} << 30;

std::uint64_t divide_up(std::uint64_t a, std::uint64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

std::uint64_t power_of_two(std::uint64_t wanted, std::uint64_t least, std::uint64_t most) {
  return std::bit_ceil(std::clamp(wanted, least, most));
}

std::uint64_t or_else(std::int64_t requested, std::uint64_t otherwise) {
  return requested > 0 ? static_cast<std::uint64_t>(requested) : otherwise;
}

/// Iterations are run side by side only where there are plenty for every thread of a large GPU.
std::uint32_t choose_unroll(const KernelInfo& kernel, const LaunchRequest& request) {
  constexpr double plenty = 1 << 19;
  const std::int64_t inner = kernel.gang_loop.vector && kernel.layout != Layout::rows ? 1 : request.inner_trips;
  if (request.outer_trips < 0 || inner < 0) return kernel.layout == Layout::nested ? 1 : kernel.unroll;
  const bool is_short = inner > 1 && static_cast<std::uint64_t>(inner) < warp * kernel.unroll;
  return is_short || static_cast<double>(request.outer_trips) * static_cast<double>(inner) < plenty ? 1 : kernel.unroll;
}

std::uint64_t choose_lanes(const KernelInfo& kernel, const LaunchRequest& request, std::uint32_t unroll) {
  if (!kernel.levels.vector) return 1;
  const std::uint64_t trips = or_else(request.inner_trips, 0);
  if (kernel.layout == Layout::rows) {
    const std::uint64_t groups = trips == 0 ? usual_block : divide_up(trips, unroll);
    // Narrow rows waste few lanes at their ends, and the block's other threads take more rows.
    const std::uint64_t fitted = trips <= warp && trips != 0 ? trips : std::max(warp, groups / 8);
    return power_of_two(or_else(request.lanes, std::min(fitted, usual_block)), 1, largest_block);
  }
  // Workers may run different trip counts, so the lanes of one can wait only for their own warp.
  if (kernel.levels.worker && kernel.layout == Layout::nested) return warp;
  const bool is_shared_with_gangs = kernel.gang_loop.vector;
  const std::uint64_t usual =
      is_shared_with_gangs ? usual_block : std::min(trips / unroll, usual_block);
  return power_of_two(or_else(request.lanes, usual), warp, largest_block);
}

std::uint64_t choose_workers(const KernelInfo& kernel, const LaunchRequest& request, std::uint64_t lanes) {
  if (!kernel.levels.worker) return 1;
  const std::uint64_t usual = (kernel.layout == Layout::nested ? 4 * warp : usual_block) / lanes;
  const std::uint64_t fewest = divide_up(warp, lanes);
  const std::uint64_t workers = std::clamp(or_else(request.workers, usual), fewest, largest_block / lanes);
  return divide_up(workers, fewest) * fewest;  // Whole warps.
}

Grid host_grid(const KernelInfo& kernel, const LaunchRequest& request) {
  constexpr std::uint64_t most_gangs = 256;
  constexpr double work_per_gang = 32768;  // Repays the waking of a thread.
  const std::uint64_t outer = request.outer_trips < 0 ? most_gangs : or_else(request.outer_trips, 1);
  const std::uint64_t inner = request.inner_trips < 0 ? most_gangs : or_else(request.inner_trips, 1);
  const bool has_rows = kernel.layout == Layout::rows;
  const double work = static_cast<double>(outer) * static_cast<double>(has_rows ? inner : 1) *
                      static_cast<double>(kernel.work);
  const auto wanted =
      request.outer_trips < 0
          ? most_gangs
          : static_cast<std::uint64_t>(std::clamp<double>(work / work_per_gang, 1, most_gangs));
  const std::uint64_t across = std::min(wanted, outer);
  if (has_rows) return {std::min(wanted / across, inner), across, 1};
  return {across, 1, 1};
}

Grid gpu_grid(const KernelInfo& kernel, const LaunchRequest& request, const KernelVariant& variant,
              std::uint64_t resident) {
  // Every gang of a reduction leaves a partial result for the last one to fold.
  const std::uint64_t most = kernel.reduces_across_gangs ? 4 * resident : largest_grid[0];
  const std::uint64_t lane_span = std::uint64_t{variant.lanes} * variant.unroll;
  if (kernel.layout == Layout::rows) {
    const std::uint64_t rows =
        request.outer_trips < 0 ? resident : divide_up(or_else(request.outer_trips, 1), variant.workers);
    const std::uint64_t tiles =
        request.inner_trips < 0 ? 4 : divide_up(or_else(request.inner_trips, 1), lane_span);
    const std::uint64_t steps =
        std::clamp<std::uint64_t>(rows / 4 * tiles / resident, 1, kernel.steps_per_thread);
    const std::uint64_t x = std::min(divide_up(tiles, steps), most);
    return {x, std::clamp<std::uint64_t>(most / x, 1, rows), 1};
  }
  if (request.outer_trips < 0) return {std::min(most, 16 * resident), 1, 1};
  const std::uint64_t span =
      (kernel.gang_loop.vector ? lane_span : 1) * (kernel.gang_loop.worker ? variant.workers : 1);
  const std::uint64_t tiles = divide_up(or_else(request.outer_trips, 1), span);
  const std::uint64_t steps = std::clamp<std::uint64_t>(tiles / 4 / resident, 1, kernel.steps_per_thread);
  return {std::min(divide_up(tiles, steps), most), 1, 1};
}

bool names_gangs(const LaunchRequest& request) {
  return std::ranges::any_of(request.gangs, [](std::int64_t count) { return count > 0; });
}

}  // namespace

KernelVariant choose_variant(const KernelInfo& kernel, const LaunchRequest& request, Processor processor) {
  KernelVariant variant{.processor = processor};
  variant.one_gang = names_gangs(request)
                         ? std::ranges::all_of(request.gangs, [](std::int64_t count) { return count <= 1; })
                         : !kernel.levels.gang || processor == Processor::interpreter;
  if (processor == Processor::gpu) {
    variant.unroll = choose_unroll(kernel, request);
    variant.lanes = static_cast<std::uint32_t>(choose_lanes(kernel, request, variant.unroll));
    variant.workers = static_cast<std::uint32_t>(choose_workers(kernel, request, variant.lanes));
  }
  return variant;
}

std::array<std::uint32_t, 3> choose_grid(const KernelInfo& kernel, const LaunchRequest& request,
                                         const KernelVariant& variant, const GridLimits& limits) {
  if (variant.one_gang) return {1, 1, 1};
  Grid grid{or_else(request.gangs[0], 1), or_else(request.gangs[1], 1), or_else(request.gangs[2], 1)};
  if (!names_gangs(request)) {
    grid = variant.processor == Processor::gpu
               ? gpu_grid(kernel, request, variant, std::max<std::uint64_t>(limits.resident_gangs, 1))
               : host_grid(kernel, request);
  } else if (kernel.layout == Layout::rows) {
    grid = {1, grid[0], 1};
  }

  std::uint64_t affordable =
      std::max<std::uint64_t>(scratch_budget / std::max<std::uint64_t>(limits.scratch_per_gang, 1), 1);
  std::array<std::uint32_t, 3> result{};
  for (std::size_t d = 0; d < grid.size(); ++d) {
    result[d] = static_cast<std::uint32_t>(std::min({grid[d], largest_grid[d], affordable}));
    affordable /= result[d];
  }
  return result;
}

}  // namespace accsh::runtime
