// Launches that are held back, so that a sequence which keeps recurring can be replayed as a CUDA graph:
// the GPU starts a kernel of a graph in a quarter of the time that the driver takes to issue one.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/gpu/card.hpp"

namespace accsh::runtime::gpu {

struct KernelCall {
  cuda::Function function;
  std::array<std::uint32_t, 3> grid;
  std::uint32_t lanes, workers;
  std::uint32_t parameter_words;

  void launch(const Card& card, std::uint64_t* parameters, cuda::Stream stream) const;
};

/// A graph is used only for the very launches that it was made of, arguments and all.
class Batch {
 public:
  explicit Batch(Card& card) : card_(card) {}
  ~Batch() { forget_graphs(); }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  void add(const KernelCall& call, std::span<const std::uint64_t> parameters, cuda::Stream stream);

  /// Gives the stream what is held. It must come before any other use of that stream.
  void flush(cuda::Stream stream);

  /// To be called before a kernel is unloaded.
  void forget_graphs();

 private:
  using Words = std::vector<std::uint64_t>;  ///< Each `KernelCall`, then its parameters.

  struct Graph {
    Words words;
    cuda::Executable executable;
  };

  cuda::Executable graph_for(Words& words);
  [[nodiscard]] cuda::Executable make_graph(Words& words) const;

  Card& card_;
  Words held_;
  std::size_t held_count_ = 0;
  std::vector<Graph> graphs_;                       ///< The latest used is last.
  std::unordered_map<std::size_t, int> sightings_;  ///< By hash, of sequences that have no graph.
};

}  // namespace accsh::runtime::gpu
