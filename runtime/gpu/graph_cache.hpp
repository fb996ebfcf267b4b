// CUDA graphs of the sequences of launches that keep recurring: the GPU starts a kernel of a graph in a
// quarter of the time that the driver takes to issue one.
#pragma once

#include <array>
#include <cstdint>
#include <list>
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
  bool operator==(const KernelCall&) const = default;
};

/// Launches, with their arguments. Its *shape* is all but those.
class Sequence {
 public:
  /// Gives a hash of that launch's shape.
  std::uint64_t add(const KernelCall& call, std::span<const std::uint64_t> parameters);
  void clear();

  [[nodiscard]] std::size_t size() const { return calls_.size(); }
  [[nodiscard]] std::uint64_t hash() const { return hash_; }

  void launch_each(const Card& card, cuda::Stream stream);

 private:
  friend class Graph;

  std::uint64_t hash_ = 0;  ///< Of its shape.
  std::vector<KernelCall> calls_;
  std::vector<std::uint64_t> parameters_;
};

/// It serves every sequence of one shape: to give a node new arguments takes a fifth of a launch's time.
class Graph {
 public:
  Graph(const Card& card, Sequence sequence);
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  [[nodiscard]] std::size_t size() const { return sequence_.size(); }
  [[nodiscard]] std::uint64_t hash() const { return sequence_.hash(); }

  /// Null if it has another shape, or the driver has refused, which costs only time.
  [[nodiscard]] cuda::Executable executable_for(Sequence& sequence);

  std::uint64_t last_use = 0;

 private:
  const Card& card_;
  Sequence sequence_;
  cuda::Graph graph_ = nullptr;
  std::vector<cuda::Node> nodes_;
  cuda::Executable executable_ = nullptr;
  bool is_broken_ = false;
};

class GraphCache {
 public:
  explicit GraphCache(Card& card) : card_(card) {}
  ~GraphCache() { clear(); }
  GraphCache(const GraphCache&) = delete;
  GraphCache& operator=(const GraphCache&) = delete;

  /// Null unless the sequence's shape has come often enough. It is good until the next call.
  [[nodiscard]] cuda::Executable find(Sequence& sequence);

  /// To be called before a kernel is unloaded.
  void clear();

 private:
  [[nodiscard]] bool make_room(std::size_t launches);

  Card& card_;
  std::list<Graph> graphs_;  ///< The latest used is last.
  std::unordered_map<std::uint64_t, std::list<Graph>::iterator> by_hash_;
  std::unordered_map<std::uint64_t, int> sightings_;  ///< By hash, of shapes that have no graph.
  std::size_t kept_launches_ = 0;
  std::uint64_t clock_ = 0;  ///< Counts the launches that it was asked about.
};

}  // namespace accsh::runtime::gpu
