// Chooses the block and the grid of a launch. Neither depends on the number of host threads, so a
// reduction folds in the same order from run to run.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "support/offload.hpp"

namespace accsh::runtime {

/// What the program asks for, where 0 leaves the choice open, and its trip counts, where -1 is unknown.
struct LaunchRequest {
  std::array<std::int64_t, 3> gangs{};
  std::int64_t workers = 0;
  std::int64_t lanes = 0;
  std::int64_t outer_trips = -1;  ///< Of the gang loop; in a `rows` nest, of all loops but the last.
  std::int64_t inner_trips = -1;  ///< Of the vector loop, where that is another one.
  std::uint64_t multiprocessors = 128;
  std::uint64_t largest_array = 0;  ///< Bytes, among the arguments.
  bool has_guessed_trips = false;
  bool has_tensor_cores = false;
  std::int64_t product_rows = 0, product_columns = 0, product_depth = 0;  ///< See `ProductInfo`.
};

/// The request without its sizes, if the program cannot tell and they might leave a GPU idle.
LaunchRequest reshaped(const KernelInfo& kernel, LaunchRequest request);

/// Nothing unless a launch on a GPU is large: it takes long enough to repay code that is made for its sizes.
/// Very large ones that differ fourfold, as the levels of a multigrid do, are of different classes.
std::optional<int> size_class_of(const KernelInfo& kernel, const LaunchRequest& request);

/// Sets what shapes the gangs and their threads. Sizes that the processor cannot give are rounded or capped.
KernelVariant choose_variant(const KernelInfo& kernel, const LaunchRequest& request, Processor processor);

/// The variant for another phase of balancing uneven rows, or for none, given that of the first.
KernelVariant in_phase(RowPhase phase, const KernelInfo& kernel, KernelVariant variant);

struct GridLimits {
  std::uint64_t resident_gangs = 1;    ///< How many gangs of this code a GPU holds at once.
  std::uint64_t scratch_per_gang = 0;  ///< Bytes, over all requests.
  std::uint64_t most_gangs = UINT64_MAX;
};

/// Gangs in x, y and z; each is at least 1.
std::array<std::uint32_t, 3> choose_grid(const KernelInfo& kernel, const LaunchRequest& request,
                                         const KernelVariant& variant, const GridLimits& limits);

}  // namespace accsh::runtime
