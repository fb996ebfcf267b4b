#include "runtime/fusion/chains.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace accsh::runtime {
namespace {

constexpr std::size_t longest_chain = 24, longest_eager_chain = 6, longest_history = 192;
/// A loop over an edge may make sense only with those after it.
constexpr std::size_t most_failures_in_a_row = 4;
constexpr double least_large_iterations = 100'000;
/// A small launch matters only among large ones.
constexpr std::uint64_t most_small_in_a_row = 8;
/// Beside such a launch, keeping a history costs nothing, unless the host waits for it.
constexpr double least_heavy_seconds = 15e-6;

// A kernel takes about `compile_seconds` to compile, and is compiled when it would have saved as much. The
// first few are compiled much sooner, as a program that repeats itself mostly goes on doing so.
constexpr double compile_seconds = 0.25, least_total_seconds = 3e-3;
constexpr std::size_t most_early_kernels = 5;
constexpr double least_gain = 0.15;

double rough_seconds(const Launch& launch) {
  constexpr double most_bytes_per_iteration = 256;
  double bytes = 0;
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    if (launch.kernel.arguments[index] == Scalar::ptr)
      bytes += std::min(static_cast<double>(launch.arguments[index].pointer.bounds->size),
                        launch.iterations * most_bytes_per_iteration);
  }
  const NominalDevice device = NominalDevice::of(launch.variant.processor);
  return device.launch_seconds + bytes / device.bytes_per_second;
}

/// A study plans several chains from each pattern, in up to 10 ms. Where there are many, it waits until that
/// is a tenth of the run.
double seconds_before_study(std::span<const TraceEntry> history) {
  constexpr double few = 16, for_each = 0.1;
  std::set<const KnownPattern*> patterns;
  for (const TraceEntry& entry : history) patterns.insert(entry.pattern);
  return (static_cast<double>(patterns.size()) - few) * for_each;
}

}  // namespace

bool ChainFinder::wants(const Launch& launch) {
  const bool is_large = launch.iterations >= least_large_iterations;
  since_large_ = is_large ? 0 : since_large_ + 1;
  latest_seconds_ =
      is_large ? rough_seconds(launch) : NominalDevice::of(launch.variant.processor).launch_seconds;
  total_seconds_ += latest_seconds_;
  host_seconds_ += NominalDevice::of(launch.variant.processor).held_seconds;
  if (fuser_.is_eager()) return true;
  if (pause_ != 0 && latest_seconds_ >= least_heavy_seconds && fruitless_studies_ < (has_waits_ ? 2 : 16))
    pause_ = 0;
  // Faster kernels would only make the device wait longer for the host.
  if (total_seconds_ < host_seconds_) return false;
  if (pause_ == 0) return since_large_ <= most_small_in_a_row;
  --pause_;
  ++passed_over_;
  note(Gap::chain);
  return false;
}

void ChainFinder::add(TraceEntry entry) {
  history_.reserve(2 * longest_history);
  gaps_.push_back(Gap::none);
  history_.push_back(std::move(entry));
  history_seconds_ += latest_seconds_;
}

void ChainFinder::note(Gap gap) {
  if (!gaps_.empty() && gaps_.back() < Gap::chain) gaps_.back() = gap;
}

std::span<const TraceEntry> ChainFinder::rest_from(std::size_t first) const {
  std::size_t end = first;
  while (end < history_.size() &&
         (end == 0 || gaps_[end - 1] == Gap::none || (end == first && gaps_[end - 1] == Gap::result)))
    ++end;
  return std::span(history_).subspan(first, end - first);
}

void ChainFinder::plan(Chain& chain, std::vector<bool> dead) {
  chain.dead = std::move(dead);
  try {
    chain.fusion = fuser_.fuse(chain.launches, chain.dead);
  } catch (const FusionObstacle& obstacle) {
    chain.obstacle = obstacle.what();
    return;
  }
  const std::vector<double>& alone = chain.fusion->unfused_seconds;
  const std::size_t first = chain.repeats ? 1 : 0;
  chain.unfused_seconds =
      std::accumulate(alone.begin() + static_cast<std::ptrdiff_t>(first), alone.end(), 0.0);
  chain.parts.clear();
  for (std::size_t k = first; k < alone.size(); ++k)
    chain.parts.push_back({&chain.patterns[k]->kernel->site, alone[k] / chain.unfused_seconds});
}

Chain* ChainFinder::chain_at(std::size_t first, std::size_t length) {
  return chain_of(std::span(history_).subspan(first, length), rest_from(first + length), false);
}

/// Null unless those launches lie between two waits for the same reduction.
Chain* ChainFinder::repeating_chain_at(std::size_t first, std::size_t length) {
  const std::size_t last = first + length - 1;
  if (first == 0 || gaps_[first - 1] != Gap::result || gaps_[last] != Gap::result ||
      history_[first - 1].pattern != history_[last].pattern || history_[last].pattern->repeater != nullptr)
    return nullptr;
  constexpr Address elsewhere = 1;
  const auto before = repetition_of(history_[first - 1], elsewhere),
             after = repetition_of(history_[last], elsewhere);
  if (!before || !after) return nullptr;
  std::vector<TraceEntry> trace{*before}, later{*after};
  std::ranges::copy(std::span(history_).subspan(first, length), std::back_inserter(trace));
  std::ranges::copy(rest_from(last + 1), std::back_inserter(later));
  Chain* chain = chain_of(trace, later, true);
  return chain->obstacle.empty() && chain->fusion->keeps_inputs ? chain : nullptr;
}

Chain* ChainFinder::chain_of(std::span<const TraceEntry> trace, std::span<const TraceEntry> later,
                             bool repeats) {
  for (const TraceEntry& entry : trace) patterns_.summary_of(*entry.pattern);
  auto [launches, blocks] = numbered(trace);
  std::vector<std::uint64_t> key;
  for (const TracedLaunch& launch : launches) {
    key.push_back(reinterpret_cast<std::uint64_t>(launch.summary));
    key.insert(key.end(), launch.blocks.begin(), launch.blocks.end());
  }
  const auto [entry, is_new] = chains_.try_emplace(std::move(key));
  Chain& chain = entry->second;
  if (is_new) {
    for (const TraceEntry& each : trace) chain.patterns.push_back(each.pattern);
    chain.launches = std::move(launches);
    chain.repeats = repeats;
    chain.dead.resize(blocks.size());
  }
  if (!chain.obstacle.empty() || chain.is_due) return &chain;
  std::vector<bool> dead = chain.dead;

  for (std::size_t block = 1; block < blocks.size(); ++block)
    dead[block] =
        dead[block] || BlockStores(blocks[block], trace).fate(later, patterns_) == BlockStores::Fate::dead;
  if (is_new || dead != chain.dead) plan(chain, std::move(dead));
  return &chain;
}

/// What has moved is copied back at the end of a run of launches, unless it has moved twice.
double ChainFinder::seconds_for(const Chain& chain, std::size_t run_length) {
  double bytes = 0;
  for (const Fusion::Array& array : chain.fusion->arrays)
    bytes += array.moves ? 2 * static_cast<double>(array.bytes) : 0;
  const std::size_t whole_repeats = run_length / chain.parts.size();
  const auto repeats = static_cast<double>(whole_repeats);
  const NominalDevice device = NominalDevice::of(chain.patterns[0]->processor);
  return std::max(chain.fusion->seconds, device.held_seconds * static_cast<double>(chain.parts.size())) +
         bytes / device.bytes_per_second / (repeats > 1 ? 2 * repeats : 1);
}

/// Null if none would gain. The history `is_cut_short` if it ends before that is known.
Chain* ChainFinder::best_chain_at(std::size_t first, std::size_t run_length, bool& is_cut_short) {
  Chain* best = nullptr;
  double best_score = INFINITY;
  const auto next_gap = std::find_if(gaps_.begin() + static_cast<std::ptrdiff_t>(first), gaps_.end(),
                                     [](Gap gap) { return gap != Gap::none; });
  const std::size_t known_length =
      next_gap == gaps_.end() ? 0 : static_cast<std::size_t>(next_gap - gaps_.begin()) + 1 - first;
  std::size_t failures = 0;
  for (std::size_t length = 2; length <= (fuser_.is_eager() ? longest_eager_chain : longest_chain) &&
                               failures < most_failures_in_a_row && gaps_[first + length - 2] == Gap::none;
       ++length) {
    const std::size_t end = first + length;
    is_cut_short = end > history_.size() || (end == history_.size() && gaps_.back() == Gap::none);
    if (is_cut_short) return nullptr;
    ++failures;
    for (Chain* chain : {chain_at(first, length), repeating_chain_at(first, length)}) {
      if (chain == nullptr || !chain->obstacle.empty()) continue;
      const double ratio = fuser_.is_eager() ? 0 : seconds_for(*chain, run_length) / chain->unfused_seconds;
      if (ratio < 2) failures = 0;
      // What a chain leaves over runs unfused, or needs a second kernel.
      const bool is_periodic =
          gaps_[end - 1] != Gap::none || history_[end].pattern == history_[first].pattern;
      const double left = known_length == 0 ? (is_periodic ? 0 : least_gain)
                                            : static_cast<double>(is_periodic ? known_length % length
                                                                              : known_length - length) /
                                                  static_cast<double>(known_length);
      const double score = fuser_.is_eager() ? -static_cast<double>(chain->launches.size())
                                             : ratio + left * (1 - ratio) / (is_periodic ? 2 : 1);
      if (ratio < 1 - least_gain && score < best_score) std::tie(best, best_score) = std::pair(chain, score);
    }
  }
  return best;
}

std::size_t ChainFinder::study() {
  const double weight =
      1 + static_cast<double>(std::exchange(passed_over_, 0)) / static_cast<double>(history_.size());
  std::size_t run_length = 0;
  std::size_t first = 0;
  while (first < history_.size()) {
    if (first == 0 || gaps_[first - 1] >= Gap::chain) {
      const auto end = std::find(gaps_.begin() + static_cast<std::ptrdiff_t>(first), gaps_.end(), Gap::end);
      run_length =
          end == gaps_.end() ? longest_history : static_cast<std::size_t>(end - gaps_.begin()) + 1 - first;
    }
    bool is_cut_short = false;
    Chain* best = best_chain_at(first, run_length, is_cut_short);
    if (is_cut_short) break;
    if (best == nullptr) {
      if (const Chain* pair = gaps_[first] == Gap::none ? chain_at(first, 2) : nullptr;
          pair != nullptr && !pair->is_due)
        remark_on(*pair);
      ++first;
      continue;
    }
    if (best->sightings++ == 0) candidates_.push_back(best);
    const double lost = weight * (best->unfused_seconds - seconds_for(*best, run_length));
    best->lost_seconds += lost;
    lost_seconds_ += lost;
    first += best->parts.size();
  }
  return first;
}

bool ChainFinder::repays(const Chain& chain) const {
  if (fuser_.is_eager()) return true;

  if (chain.lost_seconds >= compile_seconds) return true;
  return compiled_ < most_early_kernels && (chain.sightings > 1 || compiled_ != 0) &&
         total_seconds_ >= least_total_seconds && chain.lost_seconds >= total_seconds_ / 128 &&
         (compiled_ != 0 || lost_seconds_ >= total_seconds_ / 10);
}

std::vector<Chain*> ChainFinder::take_due() {
  const std::size_t size = history_.size();
  const bool has_ended = size != 0 && gaps_.back() == Gap::end;
  const bool is_enough = size >= longest_history ||
                         (size > longest_chain + 4 && history_seconds_ >= least_total_seconds) ||
                         (has_ended && history_seconds_ >= least_total_seconds / (compiled_ != 0 ? 16 : 1));
  if (!is_enough && !(fuser_.is_eager() && (has_ended || size >= 14))) return {};
  has_waits_ = std::ranges::count(gaps_, Gap::result) != 0;
  const bool is_too_soon = !fuser_.is_eager() && total_seconds_ < seconds_before_study(history_);
  if (is_too_soon) passed_over_ += size;
  const auto done = static_cast<std::ptrdiff_t>(is_too_soon ? size : study());
  history_.erase(history_.begin(), history_.begin() + done);
  gaps_.erase(gaps_.begin(), gaps_.begin() + done);
  history_seconds_ = 0;

  std::vector<Chain*> due;
  std::ranges::stable_sort(candidates_, std::greater(), &Chain::lost_seconds);
  std::erase_if(candidates_, [&](Chain* chain) {
    if (!chain->obstacle.empty()) return true;
    if (!repays(*chain)) return false;
    ++compiled_;
    chain->is_due = true;
    due.push_back(chain);
    return true;
  });
  fruitless_studies_ = due.empty() ? fruitless_studies_ + 1 : 0;
  pause_ = due.empty() ? longest_history / 2 << std::min(fruitless_studies_, 8U) : 0;
  return due;
}

void ChainFinder::remark_on(const Chain& chain) {
  const KernelInfo *first = chain.patterns[0]->kernel, *second = chain.patterns[1]->kernel;
  if (!chain.code) {
    if (!remarked_.emplace(first, second).second) return;
    return fuser_.remark(
        first->site.where,
        fmt::format("not fused with the next launch, of line {}: {}", second->site.where.line,
                    chain.obstacle.empty() ? "that would save too little" : chain.obstacle));
  }
  std::set<std::uint32_t> lines;
  for (const KnownPattern* pattern : chain.patterns) lines.insert(pattern->kernel->site.where.line);
  const auto unstored = std::ranges::count_if(chain.fusion->arrays, [&](const Fusion::Array& array) {
    return array.is_written && chain.dead[array.block];
  });
  fuser_.remark(first->site.where,
                fmt::format("{} launches are fused, of line{} {}{}", chain.parts.size(),
                            lines.size() > 1 ? "s" : "", fmt::join(lines, ", "),
                            unstored == 0 ? ""
                                          : fmt::format("; {} of their arrays {} stored only if read later",
                                                        unstored, unstored > 1 ? "are" : "is")));
}

}  // namespace accsh::runtime
