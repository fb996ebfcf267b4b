#include "runtime/gpu/graph_cache.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/gpu_abi.hpp"

namespace accsh::runtime::gpu {
namespace {

/// The driver keeps a few KiB for each.
constexpr std::size_t most_kept_launches = 32 << 10;
constexpr std::size_t most_sightings = 16 << 10;

/// Making a graph costs about as much as issuing its launches a few times.
constexpr int sightings_before_graph = 3;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * hash_multiplier;
  return hash ^ hash >> 32;
}

cuda::KernelNode node_of(const KernelCall& call, void** block) {
  return {call.function, call.grid, {call.lanes, call.workers, 1}, 0, block, nullptr};
}

}  // namespace

void KernelCall::launch(const Card& card, std::uint64_t* parameters, cuda::Stream stream) const {
  void* block = parameters;
  card.check(
      card.driver.launch(function, grid[0], grid[1], grid[2], lanes, workers, 1, 0, stream, &block, nullptr),
      "launch this region's kernel");
}

std::uint64_t Sequence::add(const KernelCall& call, std::span<const std::uint64_t> parameters) {
  calls_.push_back(call);
  parameters_.insert(parameters_.end(), parameters.begin(), parameters.end());
  std::uint64_t own = 0;
  for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, 4>>(call)) own = mixed(own, word);
  hash_ = mixed(hash_, own);
  return own;
}

void Sequence::clear() {
  hash_ = 0;
  calls_.clear();
  parameters_.clear();
}

void Sequence::launch_each(const Card& card, cuda::Stream stream) {
  for (std::uint64_t* block = parameters_.data(); const KernelCall& call : calls_) {
    call.launch(card, block, stream);
    block += call.parameter_words;
  }
}

Graph::Graph(const Card& card, Sequence sequence) : card_(card), sequence_(std::move(sequence)) {
  const CudaDriver& driver = card.driver;
  cuda::Result result = driver.create_graph(&graph_, 0);
  std::uint64_t* next = sequence_.parameters_.data();
  for (const KernelCall& call : sequence_.calls_) {
    void* block = std::exchange(next, next + call.parameter_words);
    const cuda::KernelNode kernel = node_of(call, &block);
    const cuda::Node before = nodes_.empty() ? nullptr : nodes_.back();
    if (result == cuda::success)
      result = driver.add_kernel(&nodes_.emplace_back(), graph_, &before, before != nullptr ? 1 : 0, &kernel);
  }
  if (result == cuda::success) result = driver.instantiate(&executable_, graph_, 0);
  is_broken_ = result != cuda::success;
}

/// The driver keeps a graph that is running until it has ended.
Graph::~Graph() {
  if (executable_ != nullptr) card_.driver.destroy_executable(executable_);
  if (graph_ != nullptr) card_.driver.destroy_graph(graph_);
}

cuda::Executable Graph::executable_for(Sequence& sequence) {
  if (is_broken_ || sequence.calls_ != sequence_.calls_) return nullptr;
  if (sequence.parameters_ == sequence_.parameters_) return executable_;
  for (std::size_t index = 0, first = 0; index < size() && !is_broken_; ++index) {
    const KernelCall& call = sequence.calls_[index];
    const auto wanted = std::span(sequence.parameters_).subspan(first, call.parameter_words);
    const auto own = std::span(sequence_.parameters_).subspan(first, call.parameter_words);
    first += call.parameter_words;
    if (std::ranges::equal(wanted, own)) continue;
    std::ranges::copy(wanted, own.begin());
    void* block = own.data();
    const cuda::KernelNode kernel = node_of(call, &block);
    is_broken_ = card_.driver.update_kernel(executable_, nodes_[index], &kernel) != cuda::success;
  }
  return is_broken_ ? nullptr : executable_;
}

cuda::Executable GraphCache::find(Sequence& sequence) {
  clock_ += sequence.size();
  auto known = by_hash_.find(sequence.hash());
  if (known == by_hash_.end()) {
    if (sightings_.size() == most_sightings) sightings_.clear();
    if (++sightings_[sequence.hash()] < sightings_before_graph) return nullptr;
    sightings_.erase(sequence.hash());
    if (!make_room(sequence.size())) return nullptr;
    known = by_hash_.emplace(sequence.hash(), graphs_.emplace(graphs_.end(), card_, sequence)).first;
    kept_launches_ += sequence.size();
  }
  graphs_.splice(graphs_.end(), graphs_, known->second);
  known->second->last_use = clock_;
  return known->second->executable_for(sequence);
}

/// Only a graph that has long been unused goes. So a cycle that is longer than the cache keeps a part of its
/// graphs, and does not make each anew in every round.
bool GraphCache::make_room(std::size_t launches) {
  constexpr std::uint64_t long_unused = 8 * most_kept_launches;
  while (kept_launches_ + launches > most_kept_launches) {
    const Graph& oldest = graphs_.front();
    if (clock_ - oldest.last_use < long_unused) return false;
    kept_launches_ -= oldest.size();
    by_hash_.erase(oldest.hash());
    graphs_.pop_front();
  }
  return true;
}

void GraphCache::clear() {
  const Current current(card_);
  graphs_.clear();
  by_hash_.clear();
  kept_launches_ = 0;
}

}  // namespace accsh::runtime::gpu
