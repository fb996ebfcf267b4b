#include "runtime/gpu/batch.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

namespace accsh::runtime::gpu {
namespace {

/// Most short periods divide it, so a loop of time steps fills every batch alike.
constexpr std::size_t most_held = 120;

constexpr std::size_t fewest_in_graph = 4;
constexpr std::size_t most_graphs = 32;
constexpr std::size_t most_sightings = 1024;

/// Making a graph costs about as much as issuing its launches a few times.
constexpr int sightings_before_graph = 3;

constexpr std::size_t call_words = sizeof(KernelCall) / sizeof(std::uint64_t);
static_assert(std::has_unique_object_representations_v<KernelCall>);

/// Calls `visit(call, parameters)` for each launch.
template <typename Visit>
void for_each_call(std::span<std::uint64_t> words, const Visit& visit) {
  while (!words.empty()) {
    KernelCall call{};
    std::memcpy(&call, words.data(), sizeof call);
    visit(call, words.data() + call_words);
    words = words.subspan(call_words + call.parameter_words);
  }
}

std::size_t hash_of(std::span<const std::uint64_t> words) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(words.data()), words.size_bytes()});
}

}  // namespace

void KernelCall::launch(const Card& card, std::uint64_t* parameters, cuda::Stream stream) const {
  void* block = parameters;
  card.check(
      card.driver.launch(function, grid[0], grid[1], grid[2], lanes, workers, 1, 0, stream, &block, nullptr),
      "launch this region's kernel");
}

void Batch::add(const KernelCall& call, std::span<const std::uint64_t> parameters, cuda::Stream stream) {
  std::array<std::uint64_t, call_words> head{};
  std::memcpy(head.data(), &call, sizeof call);
  held_.insert(held_.end(), head.begin(), head.end());
  held_.insert(held_.end(), parameters.begin(), parameters.end());
  if (++held_count_ == most_held) flush(stream);
}

void Batch::flush(cuda::Stream stream) {
  if (held_count_ == 0) return;
  // Whatever fails, nothing is issued twice.
  Words words = std::exchange(held_, {});
  const cuda::Executable graph =
      std::exchange(held_count_, 0) >= fewest_in_graph ? graph_for(words) : nullptr;
  if (graph != nullptr) {
    card_.check(card_.driver.launch_executable(graph, stream), "launch a sequence of kernels");
  } else {
    for_each_call(words,
                  [&](const KernelCall& call, std::uint64_t* block) { call.launch(card_, block, stream); });
  }
  words.clear();
  held_ = std::move(words);
}

/// Null unless the sequence has come often enough.
cuda::Executable Batch::graph_for(Words& words) {
  if (const auto known = std::ranges::find(graphs_, words, &Graph::words); known != graphs_.end()) {
    std::rotate(known, known + 1, graphs_.end());
    return graphs_.back().executable;
  }
  if (sightings_.size() == most_sightings) sightings_.clear();
  const std::size_t hash = hash_of(words);
  if (++sightings_[hash] < sightings_before_graph) return nullptr;
  sightings_.erase(hash);

  const cuda::Executable made = make_graph(words);
  if (made == nullptr) return nullptr;
  if (graphs_.size() == most_graphs) {
    // The driver keeps a graph that is running until it has ended.
    card_.driver.destroy_executable(graphs_.front().executable);
    graphs_.erase(graphs_.begin());
  }
  return graphs_.emplace_back(Graph{words, made}).executable;
}

/// Null if the driver refuses, which costs only time.
cuda::Executable Batch::make_graph(Words& words) const {
  const CudaDriver& driver = card_.driver;
  cuda::Graph graph = nullptr;
  cuda::Result result = driver.create_graph(&graph, 0);
  if (result != cuda::success) return nullptr;
  cuda::Node last = nullptr;
  for_each_call(words, [&](const KernelCall& call, void* block) {
    const cuda::KernelNode node{call.function, call.grid, {call.lanes, call.workers, 1}, 0, &block, nullptr};
    const cuda::Node before = last;
    if (result == cuda::success)
      result = driver.add_kernel(&last, graph, &before, before != nullptr ? 1 : 0, &node);
  });
  cuda::Executable executable = nullptr;
  if (result == cuda::success) result = driver.instantiate(&executable, graph, 0);
  driver.destroy_graph(graph);
  return result == cuda::success ? executable : nullptr;
}

void Batch::forget_graphs() {
  const Current current(card_);
  for (const Graph& graph : std::exchange(graphs_, {})) card_.driver.destroy_executable(graph.executable);
}

}  // namespace accsh::runtime::gpu
