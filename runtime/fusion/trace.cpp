#include "runtime/fusion/trace.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace accsh::runtime {
namespace {

constexpr std::size_t most_patterns_of_kernel = 32;
/// Fewer places in one block are taken for so many arrays.
constexpr std::size_t fewest_sliding_places = 4;

using Argument = LaunchPattern::Argument;

Argument argument_of(const Launch& launch, std::size_t index) {
  const Value& value = launch.arguments[index];
  const Scalar type = launch.kernel.arguments[index];
  if (type != Scalar::ptr) return {is_integer(type) ? std::optional(value.integer) : std::nullopt};
  const Bounds& block = *value.pointer.bounds;
  return {static_cast<std::int64_t>(value.pointer.address - block.base), block.size,
          block.base % widest_access, false, block.writable_size != 0};
}

bool fits(const Argument& wanted, const Launch& launch, std::size_t index) {
  if (!wanted.slides) return !wanted.value || wanted == argument_of(launch, index);
  const Pointer& pointer = launch.arguments[index].pointer;
  return pointer.address % widest_access == wanted.misalignment &&
         pointer.passes_check(wanted.block_bytes, wanted.is_writable);
}

/// An integer that no count or address depends on, such as the number of a step, may vary within a pattern.
bool may_vary(const KernelInfo& kernel, std::size_t index) {
  return kernel.arguments[index] != Scalar::ptr && std::ranges::count(kernel.sizes, index) == 0 &&
         std::ranges::count(kernel.switches, index) == 0;
}

/// Makes a pointer slide if those launches have had it at enough places of such a block.
void find_slide(Argument& own, std::size_t index, std::span<KnownPattern* const> earlier) {
  const std::int64_t offset = own.value.value_or(0);
  std::set<std::int64_t> places{offset};
  for (const KnownPattern* pattern : earlier) {
    const Argument& other = pattern->arguments[index];
    if (other.block_bytes == own.block_bytes && !other.slides) places.insert(other.value.value_or(0));
  }
  if (places.size() < fewest_sliding_places) return;
  std::int64_t step = INT64_MAX;
  for (auto place = places.begin(); std::next(place) != places.end(); ++place)
    step = std::min(step, *std::next(place) - *place);
  if (offset >= 0 && std::cmp_less_equal(offset + step, own.block_bytes))
    own = {0, static_cast<std::uint64_t>(step), (own.misalignment + offset) % widest_access, true,
           own.is_writable};
}

}  // namespace

KnownPattern* Patterns::pattern_of(const Launch& launch) {
  const KernelInfo& kernel = launch.kernel;
  std::vector<KnownPattern*>& known = by_kernel_[&kernel];
  for (KnownPattern*& pattern : known | std::views::reverse) {
    bool is_alike = !pattern->is_loose && pattern->has_one_gang == launch.variant.one_gang &&
                    pattern->has_own_grid == launch.has_own_grid;
    std::vector<std::size_t> changed;
    for (std::size_t index = 0; index < kernel.arguments.size() && is_alike; ++index) {
      if (fits(pattern->arguments[index], launch, index)) continue;
      is_alike = may_vary(kernel, index);
      if (is_alike) changed.push_back(index);
    }
    if (!is_alike) continue;
    if (!changed.empty()) pattern = &all_.emplace_back(KnownPattern{LaunchPattern(*pattern)});
    for (const std::size_t index : changed) pattern->arguments[index].value.reset();
    return pattern;
  }
  if (known.size() == most_patterns_of_kernel) return known.back();
  KnownPattern& made =
      all_.emplace_back(KnownPattern{{&kernel, launch.variant.processor, launch.variant.one_gang,
                                      launch.has_own_grid, known.size() + 1 == most_patterns_of_kernel}});
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    Argument& own = made.arguments.emplace_back(made.is_loose ? Argument{} : argument_of(launch, index));
    if (own.block_bytes != 0) find_slide(own, index, known);
  }
  return known.emplace_back(&made);
}

TraceEntry Patterns::meet(const Launch& launch) {
  TraceEntry entry{pattern_of(launch), std::vector<Address>(launch.arguments.size())};
  for (std::size_t index = 0; index < entry.blocks.size(); ++index) {
    const Pointer& pointer = launch.arguments[index].pointer;
    if (launch.kernel.arguments[index] == Scalar::ptr)
      entry.blocks[index] = entry.pattern->arguments[index].slides ? pointer.address : pointer.bounds->base;
  }
  return entry;
}

std::optional<TraceEntry> repetition_of(const TraceEntry& entry, Address result) {
  using Use = LaunchSummary::Use;
  const LaunchSummary* summary = entry.pattern->summary.get();
  if (summary == nullptr || summary->results.size() != 1 ||
      std::ranges::count(summary->uses, Use::updates) != 1)
    return std::nullopt;
  for (std::size_t index = 0; index < entry.blocks.size(); ++index) {
    if (summary->uses[index] >= Use::updates && std::ranges::count(entry.blocks, entry.blocks[index]) != 1)
      return std::nullopt;
  }
  TraceEntry again = entry;
  again.blocks[summary->results[0]] = result;
  return again;
}

const LaunchSummary& Patterns::summary_of(KnownPattern& pattern) {
  if (pattern.summary == nullptr) pattern.summary = fuser_.summarize(pattern);
  return *pattern.summary;
}

std::pair<std::vector<TracedLaunch>, std::vector<Address>> numbered(std::span<const TraceEntry> trace) {
  std::vector<TracedLaunch> launches;
  std::vector<Address> blocks{0};
  for (const TraceEntry& entry : trace) {
    TracedLaunch& launch = launches.emplace_back(TracedLaunch{entry.pattern->summary.get()});
    for (const Address block : entry.blocks) {
      launch.blocks.push_back(static_cast<std::uint32_t>(std::ranges::find(blocks, block) - blocks.begin()));
      if (launch.blocks.back() == blocks.size()) blocks.push_back(block);
    }
  }
  return {std::move(launches), std::move(blocks)};
}

BlockStores::BlockStores(Address block, std::span<const TraceEntry> trace) : block_(block) {
  for (const TraceEntry& entry : trace) {
    for (std::size_t index = 0; index < entry.blocks.size(); ++index) {
      const LaunchSummary::Use use =
          entry.blocks[index] == block ? entry.pattern->summary->uses[index] : LaunchSummary::Use::none;
      if (use == LaunchSummary::Use::overwrites) stores_.emplace_back(entry.pattern, index);
      if (use == LaunchSummary::Use::updates) {
        stores_.clear();
        return;
      }
    }
  }
}

BlockStores::Fate BlockStores::fate(std::span<const TraceEntry> later, Patterns& patterns) const {
  if (stores_.empty()) return Fate::live;
  auto left = stores_;
  for (const TraceEntry& entry : later) {
    const LaunchSummary& summary = patterns.summary_of(*entry.pattern);
    if (!summary.is_self_contained) return Fate::live;
    for (std::size_t index = 0; index < entry.blocks.size(); ++index) {
      if (entry.blocks[index] != block_ || summary.uses[index] == LaunchSummary::Use::none) continue;
      if (summary.uses[index] != LaunchSummary::Use::overwrites) return Fate::live;
      std::erase(left, std::pair<const KnownPattern*, std::size_t>(entry.pattern, index));
    }
    if (left.empty()) return Fate::dead;
  }
  return Fate::unknown;
}

}  // namespace accsh::runtime
