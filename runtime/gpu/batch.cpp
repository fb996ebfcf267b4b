#include "runtime/gpu/batch.hpp"

#include <algorithm>
#include <utility>

namespace accsh::runtime::gpu {
namespace {

/// Each of the first batches keeps the GPU busy while the host gathers the next.
constexpr std::array<std::size_t, 6> first_ends{1, 7, 19, 37, 61, 109};

// A later one ends after a launch whose shape says so. A long cycle of launches is then cut at the same
// places in each round, whatever its length. Most short cycles divide the greatest size.
constexpr std::size_t fewest_held = 72, most_held = 120;
constexpr std::uint64_t launches_per_cut = 16;

constexpr std::size_t fewest_in_graph = 3;

}  // namespace

void Batch::add(const KernelCall& call, std::span<const std::uint64_t> parameters, bool reduces,
                cuda::Stream stream) {
  const bool may_end = held_.add(call, parameters) % launches_per_cut == 0;
  ++since_idle_;
  if (std::ranges::count(first_ends, since_idle_) != 0 || (reduces && since_idle_ < first_ends[2]) ||
      held_.size() >= (may_end ? fewest_held : most_held))
    flush(stream);
}

void Batch::flush(cuda::Stream stream) {
  if (held_.size() == 0) return;
  // Whatever fails, nothing is issued twice.
  Sequence sequence = std::exchange(held_, {});
  if (const cuda::Executable graph = sequence.size() >= fewest_in_graph ? graphs_.find(sequence) : nullptr) {
    card_.check(card_.driver.launch_executable(graph, stream), "launch a sequence of kernels");
  } else {
    sequence.launch_each(card_, stream);
  }
  sequence.clear();
  held_ = std::move(sequence);
}

}  // namespace accsh::runtime::gpu
