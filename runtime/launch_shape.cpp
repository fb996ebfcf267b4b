#include "runtime/launch_shape.hpp"
#include "runtime/memory.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace accsh::runtime {
namespace {

using Grid = std::array<std::uint64_t, 3>;

constexpr std::uint64_t warp = 32;
constexpr std::uint64_t usual_block = 256;
constexpr std::uint64_t largest_block = 1024;
constexpr Grid largest_grid{0x7FFF'FFFF, 0xFFFF, 0xFFFF};

/// A grid is cut down rather than ask for more scratch memory than this.
constexpr std::uint64_t scratch_budget = std::uint64_t{1} << 30;

/// No row of a smaller array is long enough to repay two more launches.
constexpr std::uint64_t least_uneven_bytes = 16 << 10;

std::uint64_t divide_up(std::uint64_t a, std::uint64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

std::uint32_t power_of_two(std::uint64_t wanted, std::uint64_t least, std::uint64_t most) {
  return static_cast<std::uint32_t>(std::bit_ceil(std::clamp(wanted, least, most)));
}

std::uint64_t or_else(std::int64_t requested, std::uint64_t otherwise) {
  return requested > 0 ? static_cast<std::uint64_t>(requested) : otherwise;
}

/// A trip count, or `unknown` in its place.
double trips_or(std::int64_t trips, double unknown) {
  return trips < 0 ? unknown : static_cast<double>(trips);
}

/// Threads enough to fill the GPU. Iterations are run side by side only where this many remain.
double plenty_for(const LaunchRequest& request) {
  return static_cast<double>(std::bit_floor(request.multiprocessors) * largest_block);
}

bool names_gangs(const LaunchRequest& request) {
  return std::ranges::any_of(request.gangs, [](std::int64_t count) { return count > 0; });
}

/// The size of a gang, halved until a launch of so many threads has two gangs for each multiprocessor.
std::uint64_t spread_out(std::uint64_t block, double threads, const LaunchRequest& request) {
  while (block > warp && threads < static_cast<double>(2 * block * request.multiprocessors)) block /= 2;
  return block;
}

/// One gang loop over lanes, with or without other work around it.
void shape_flat(const KernelInfo& kernel, const LaunchRequest& request, KernelVariant& variant) {
  const double plenty = plenty_for(request);
  const double trips = trips_or(request.outer_trips, plenty * kernel.unroll);
  variant.unroll = trips >= plenty * kernel.unroll ? kernel.unroll : 1;
  // Few threads need many loads in flight each, and small gangs to reach every multiprocessor.
  variant.inner_unroll = trips >= plenty ? 8 : 32;
  const std::uint64_t usual = kernel.has_gang_tallies                        ? largest_block
                              : trips >= plenty                              ? usual_block
                              : kernel.has_column_rows && trips < plenty / 4 ? 2 * warp
                                                                             : usual_block / 2;
  const std::uint64_t fitted = kernel.is_staged ? spread_out(kernel.best_threads, trips, request) : usual;
  variant.lanes = power_of_two(or_else(request.lanes, fitted), warp, largest_block);
}

void shape_rows(const KernelInfo& kernel, const LaunchRequest& request, KernelVariant& variant) {
  const double plenty = plenty_for(request);
  const double rows = trips_or(request.outer_trips, plenty);
  const std::uint64_t columns = or_else(request.inner_trips, 32 * usual_block);
  const std::uint64_t fewest_lanes = kernel.best_lanes != 0 ? kernel.best_lanes : warp;
  variant.unroll = kernel.unroll;
  variant.row_unroll = kernel.row_unroll;
  variant.inner_unroll = 4;
  while (variant.unroll > 1 && columns < fewest_lanes * variant.unroll) variant.unroll /= 2;
  while (variant.row_unroll > 1 && rows < variant.row_unroll) variant.row_unroll /= 2;
  // A tile's own work keeps a multiprocessor busy with fewer threads.
  const double wanted = kernel.best_threads != 0 ? plenty / 8 : plenty;
  while (variant.unroll * variant.row_unroll > 1 &&
         rows * static_cast<double>(columns) < wanted * variant.unroll * variant.row_unroll) {
    (variant.row_unroll > variant.unroll ? variant.row_unroll : variant.unroll) /= 2;
  }
  // Narrow strips waste few lanes at the ends of rows, and the block's other threads take more rows.
  const std::uint64_t fitted = kernel.best_lanes != 0
                                   ? kernel.best_lanes
                                   : std::clamp(columns / variant.unroll / 8, warp, usual_block);
  variant.lanes = power_of_two(or_else(request.lanes, std::min(fitted, columns)), 1, largest_block);
}

/// Gangs in y take `workers` rows at a time, so there must be rows enough for all of them. Where the program
/// states the gangs, the threads that get no row of their own go across instead.
void spread_rows(const LaunchRequest& request, KernelVariant& variant) {
  if (request.outer_trips <= 0 || request.inner_trips <= 0) return;
  const std::uint64_t rows = divide_up(or_else(request.outer_trips, 1), variant.row_unroll);
  const std::uint64_t columns = divide_up(or_else(request.inner_trips, 1), variant.unroll);
  if (names_gangs(request)) {
    const std::uint32_t threads = variant.workers * variant.lanes;
    const std::uint64_t workers = divide_up(rows, or_else(request.gangs[0], 1));
    if (workers >= variant.workers) return;
    variant.lanes =
        std::max(variant.lanes, std::min(power_of_two(columns, 1, largest_block),
                                         std::bit_floor(threads / static_cast<std::uint32_t>(workers))));
    variant.workers = static_cast<std::uint32_t>(align_up(workers, divide_up(warp, variant.lanes)));
  } else if (request.workers == 0) {
    const std::uint64_t threads =
        spread_out(std::uint64_t{variant.workers} * variant.lanes,
                   static_cast<double>(rows) * static_cast<double>(columns), request);
    variant.workers = static_cast<std::uint32_t>(divide_up(threads, variant.lanes));
  }
}

/// Gangs in x and y, with one tile each.
Grid product_grid(const LaunchRequest& request, const ProductTile& tile) {
  const std::uint64_t rows = or_else(request.product_rows, 1);
  return {divide_up(or_else(request.product_columns, 1), tile.columns()),
          divide_up(rows, tile.rows()) * divide_up(or_else(request.outer_trips, 1), rows), 1};
}

/// Of the tiles that a thread has the registers for and that fit in the result, the one that is done soonest.
/// A small one works more slowly, but wastes less at the edges and reaches more multiprocessors.
bool shape_product(const ProductInfo& product, const LaunchRequest& request, KernelVariant& variant) {
  struct Choice {
    ProductTile tile;
    double speed;
    std::uint64_t at_once;  ///< On one multiprocessor.
  };
  constexpr std::uint32_t most_sum_bytes = 512;
  constexpr std::array<Choice, 4> choices{
      {{{8, 8}, 1, 2}, {{4, 8}, 0.9, 3}, {{4, 4}, 0.7, 4}, {{2, 4}, 0.5, 4}}};
  if (request.product_depth < ProductTile::most_depth || names_gangs(request)) return false;
  double least_time = 0;
  for (auto [tile, speed, at_once] : choices) {
    if (tile.thread_rows * tile.thread_columns * product.sum_bytes > most_sum_bytes ||
        tile.rows() > request.product_rows || tile.columns() > request.product_columns)
      continue;
    const Grid grid = product_grid(request, tile);
    const std::uint64_t waves = divide_up(grid[0] * grid[1], at_once * request.multiprocessors);
    const double time = static_cast<double>(waves * at_once) * tile.rows() * tile.columns() / speed;
    if (variant.product_tile && time >= least_time) continue;
    least_time = time;
    tile.uses_tensor_cores = product.suits_tensor_cores && request.has_tensor_cores;
    variant.product_tile = tile;
    variant.lanes = warp;
    variant.workers = ProductTile::warps_down * ProductTile::warps_across;
  }
  return variant.product_tile.has_value();
}

/// How many gangs should share each group of reduced rows.
std::uint64_t row_parts(const LaunchRequest& request, const KernelVariant& variant) {
  constexpr std::uint64_t fewest_turns = 4;
  const std::uint64_t groups = divide_up(or_else(request.outer_trips, 1), variant.workers);
  const auto to_fill_gpu =
      static_cast<std::uint64_t>(2 * plenty_for(request)) / variant.workers / variant.lanes;
  const std::uint64_t turns = or_else(request.inner_trips, 1) / variant.lanes / variant.unroll;
  return groups > most_split_groups ? 1 : std::min(to_fill_gpu / groups, turns / fewest_turns);
}

/// A warp takes neighbouring rows, and the warps of a gang share them, until the GPU is full.
void shape_columns(const KernelInfo& kernel, const LaunchRequest& request, KernelVariant& variant) {
  const double plenty = plenty_for(request);
  const double rows = trips_or(request.outer_trips, plenty);
  const std::uint64_t length = or_else(request.inner_trips, usual_block);
  variant.unroll = length >= 2 * std::uint64_t{kernel.unroll} ? kernel.unroll : 1;
  const std::uint64_t most_lanes = usual_block / power_of_two(static_cast<std::uint64_t>(rows), 2, warp);
  const auto to_fill_gpu = static_cast<std::uint64_t>(2 * plenty / std::max(rows, 1.0));
  variant.lanes = std::bit_floor(
      std::clamp<std::uint64_t>(std::min(to_fill_gpu, length / variant.unroll / 2), 1, most_lanes));
  variant.workers = usual_block / variant.lanes;
  variant.has_columns = variant.lanes > 1;
}

/// Rows whose lengths only the kernel knows mostly share out its largest array, as those of a sparse matrix
/// do.
std::uint64_t likely_length(const LaunchRequest& request) {
  constexpr std::uint64_t usual_length = 64;
  const std::uint64_t mean =
      request.largest_array / sizeof(double) / or_else(request.outer_trips, UINT64_MAX);
  return mean >= 3 ? power_of_two(mean, 1, largest_block) : usual_length;
}

/// Gangs, and perhaps workers, take rows; the lanes share what is inside a row. Gives whether to have
/// workers.
bool shape_nested(const KernelInfo& kernel, const LaunchRequest& request, KernelVariant& variant) {
  const double plenty = plenty_for(request);
  const double many_rows = plenty / warp;
  const double rows = trips_or(request.outer_trips, many_rows);
  const std::uint64_t length = or_else(request.inner_trips, likely_length(request));
  // The workers that the program has in mind share a row too.
  const std::uint64_t stated_lanes =
      or_else(request.lanes, 0) *
      (kernel.has_spare_workers ? std::min(or_else(request.workers, 1), warp) : 1);
  // A row that gives a whole gang several turns is best walked by one.
  const bool is_long = request.inner_trips > 0 && length >= 4 * usual_block * kernel.unroll &&
                       !kernel.has_column_rows && !kernel.only_reduces_rows;
  const bool shares_gangs = kernel.has_spare_workers && stated_lanes <= warp && !is_long &&
                            rows >= (kernel.has_column_rows ? many_rows / 8 : many_rows);
  variant.unroll = std::min(kernel.unroll, request.inner_trips < 0 ? 4U : 16U);
  while (variant.unroll > 1 && length < (shares_gangs ? 4 : warp) * variant.unroll) variant.unroll /= 2;
  if (shares_gangs) {
    const auto to_fill_gpu = static_cast<std::uint64_t>(plenty / rows);
    const std::uint64_t wanted =
        kernel.has_column_rows ? std::min<std::uint64_t>(to_fill_gpu, 8) : length / variant.unroll;
    variant.lanes = power_of_two(or_else(request.lanes, wanted), 1, warp);
  } else if (kernel.levels.worker && !kernel.has_spare_workers) {
    variant.lanes =
        warp;  // Workers may run different trip counts, so lanes can wait only for their own warp.
  } else {
    const bool can_split = kernel.has_fixed_rows && request.inner_trips > 0;
    const std::uint64_t widest = rows < many_rows / 16 && !can_split ? largest_block : usual_block;
    variant.lanes = power_of_two(stated_lanes != 0 ? stated_lanes : std::min(length / variant.unroll, widest),
                                 warp, largest_block);
    return false;
  }
  return true;
}

std::uint32_t choose_workers(const KernelInfo& kernel, const LaunchRequest& request, std::uint64_t lanes) {
  const bool is_asked_for = kernel.layout == KernelInfo::Layout::nested && !kernel.has_spare_workers;
  const std::uint64_t usual = (is_asked_for ? 4 * warp : or_else(kernel.best_threads, usual_block)) / lanes;
  const std::uint64_t fewest = divide_up(warp, lanes);
  const std::uint64_t workers = std::clamp(or_else(request.workers, usual), fewest, largest_block / lanes);
  return static_cast<std::uint32_t>(divide_up(workers, fewest) * fewest);  // Whole warps.
}

void shape_block(const KernelInfo& kernel, const LaunchRequest& request, KernelVariant& variant) {
  if (kernel.product && shape_product(*kernel.product, request, variant)) return;
  bool has_workers = kernel.levels.worker;
  if (kernel.layout == KernelInfo::Layout::rows) {
    shape_rows(kernel, request, variant);
  } else if (kernel.gang_loop.vector && (kernel.layout == KernelInfo::Layout::flat || !has_workers)) {
    shape_flat(kernel, request, variant);
  } else if (kernel.only_reduces_rows && (kernel.has_column_rows || kernel.has_shared_rows) &&
             request.lanes == 0 && request.workers == 0) {
    shape_columns(kernel, request, variant);
    has_workers = false;
  } else if (kernel.levels.vector) {
    has_workers = shape_nested(kernel, request, variant);
  }
  if (has_workers) variant.workers = choose_workers(kernel, request, variant.lanes);
  if (kernel.layout == KernelInfo::Layout::rows) spread_rows(request, variant);
  if (kernel.layout != KernelInfo::Layout::nested) {
    const double across =
        kernel.layout == KernelInfo::Layout::rows ? trips_or(request.inner_trips, plenty_for(request)) : 1;
    variant.has_few_threads =
        trips_or(request.outer_trips, plenty_for(request)) * across < plenty_for(request) / 4;
  }
  if (names_gangs(request) || request.outer_trips <= 0) return;
  variant.splits_rows = kernel.has_fixed_rows && row_parts(request, variant) > 1;
  if (kernel.has_uneven_rows && !variant.one_gang && !variant.has_columns && !variant.splits_rows &&
      request.largest_array >= least_uneven_bytes && request.outer_trips <= INT32_MAX) {
    variant.row_phase = RowPhase::short_rows;
    variant.longest_short_row =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(32 * likely_length(request), 4 * shortest_piece));
  }
}

bool is_brief(const KernelInfo& kernel, const LaunchRequest& request) {
  const std::int64_t outer = kernel.levels.gang ? request.outer_trips : 1;
  const std::int64_t inner = kernel.layout == KernelInfo::Layout::rows ? request.inner_trips : 1;
  if (outer < 0 || inner < 0) return kernel.has_fixed_rounding;
  return static_cast<double>(outer) * static_cast<double>(inner) <=
         static_cast<double>(kernel.brief_iterations);
}

Grid host_grid(const KernelInfo& kernel, const LaunchRequest& request) {
  constexpr std::uint64_t most_gangs = 256;
  constexpr double work_per_gang = 32768;  // Repays the waking of a thread.
  const std::uint64_t outer = request.outer_trips < 0 ? most_gangs : or_else(request.outer_trips, 1);
  const std::uint64_t inner = request.inner_trips < 0 ? most_gangs : or_else(request.inner_trips, 1);
  const bool has_rows = kernel.layout == KernelInfo::Layout::rows;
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
  // Every gang of a reduction leaves a partial result for the last one to fold, and a tally costs more.
  std::uint64_t most = kernel.reduces_across_gangs
                           ? (kernel.layout == KernelInfo::Layout::rows ? 16 : 4) * resident
                           : largest_grid[0];
  if (kernel.has_gang_tallies) most = resident;
  if (variant.product_tile) return product_grid(request, *variant.product_tile);
  // The host does not know how long the list is.
  if (variant.row_phase == RowPhase::pieces ||
      (variant.row_phase == RowPhase::long_rows && !kernel.cuts_rows))
    return {4 * resident, 1, 1};
  if (variant.row_phase == RowPhase::long_rows && !kernel.reduces_across_gangs)
    return {request.multiprocessors, 1, 1};
  if (variant.row_phase == RowPhase::long_rows)
    return {std::min(divide_up(or_else(request.outer_trips, 1), variant.workers), most), 1, 1};
  const std::uint64_t lane_span = std::uint64_t{variant.lanes} * variant.unroll;
  if (kernel.layout == KernelInfo::Layout::rows) {
    const std::uint64_t rows =
        request.outer_trips < 0
            ? resident
            : divide_up(or_else(request.outer_trips, 1), std::uint64_t{variant.workers} * variant.row_unroll);
    const std::uint64_t tiles =
        request.inner_trips < 0 ? 4 : divide_up(or_else(request.inner_trips, 1), lane_span);
    const std::uint64_t steps =
        std::clamp<std::uint64_t>(rows / 4 * tiles / resident, 1, kernel.steps_per_thread);
    const std::uint64_t x = std::min(divide_up(tiles, steps), most);
    return {x, std::clamp<std::uint64_t>(most / x, 1, rows), 1};
  }
  if (variant.splits_rows)
    return {divide_up(or_else(request.outer_trips, 1), variant.workers), row_parts(request, variant), 1};
  if (request.outer_trips < 0) return {std::min(most, 16 * resident), 1, 1};
  const std::uint64_t span =
      (kernel.gang_loop.vector ? lane_span : 1) * (kernel.gang_loop.worker ? variant.workers : 1);
  const std::uint64_t tiles = divide_up(or_else(request.outer_trips, 1), span);
  const std::uint64_t steps = std::clamp<std::uint64_t>(tiles / 4 / resident, 1, kernel.steps_per_thread);
  return {std::min(divide_up(tiles, steps), most), 1, 1};
}

}  // namespace

std::optional<int> size_class_of(const KernelInfo& kernel, const LaunchRequest& request) {
  constexpr double work_per_thread = 64, very_large = 32;
  const double inner = trips_or(request.inner_trips, 1);
  const auto work = static_cast<double>(kernel.work);
  const double each = kernel.layout == KernelInfo::Layout::rows ? inner * work : std::max(inner, work);
  const double size = trips_or(request.outer_trips, 0) * each / (work_per_thread * plenty_for(request));
  if (size < 1) return std::nullopt;
  return size < very_large ? 0 : std::ilogb(size) / 2;
}

LaunchRequest reshaped(const KernelInfo& kernel, LaunchRequest request) {
  const double iterations = trips_or(request.outer_trips, 0) * trips_or(request.inner_trips, 1);
  if (kernel.has_free_sizes && request.gangs[0] > 1 && request.outer_trips > 0 &&
      (iterations >= plenty_for(request) || size_class_of(kernel, request))) {
    request.gangs = {};
    request.workers = request.lanes = 0;
  }
  return request;
}

KernelVariant in_phase(RowPhase phase, const KernelInfo& kernel, KernelVariant variant) {
  const bool takes_pieces = phase == RowPhase::pieces;
  variant.row_phase = phase;
  variant.longest_short_row = 0;
  if (phase == RowPhase::none) return variant;
  variant.lanes = takes_pieces ? warp : kernel.cuts_rows ? 1 : 2 * usual_block;
  variant.workers = static_cast<std::uint32_t>(divide_up(usual_block, variant.lanes));
  variant.unroll = variant.lanes > 1 && kernel.unroll > 1 ? 8 : 1;
  return variant;
}

KernelVariant choose_variant(const KernelInfo& kernel, const LaunchRequest& request, Processor processor) {
  KernelVariant variant{.processor = processor};
  variant.one_gang = names_gangs(request)
                         ? std::ranges::all_of(request.gangs, [](std::int64_t count) { return count <= 1; })
                         : !kernel.levels.gang || processor == Processor::interpreter;
  if (processor == Processor::gpu) shape_block(kernel, request, variant);
  variant.is_brief = processor == Processor::cpu && is_brief(kernel, request);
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
    // The counts may be far larger than the host took them for.
    if (request.has_guessed_trips && variant.processor == Processor::gpu &&
        grid[0] * grid[1] < request.multiprocessors)
      grid[kernel.layout == KernelInfo::Layout::rows ? 1 : 0] *=
          divide_up(request.multiprocessors, grid[0] * grid[1]);
  } else if (kernel.layout == KernelInfo::Layout::rows) {
    grid = {1, grid[0], 1};
  }

  std::uint64_t affordable = std::clamp<std::uint64_t>(
      scratch_budget / std::max<std::uint64_t>(limits.scratch_per_gang, 1), 1, limits.most_gangs);
  std::array<std::uint32_t, 3> result{};
  for (std::size_t d = 0; d < grid.size(); ++d) {
    result[d] = static_cast<std::uint32_t>(std::min({grid[d], largest_grid[d], affordable}));
    affordable /= result[d];
  }
  return result;
}

}  // namespace accsh::runtime
