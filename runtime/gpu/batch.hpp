// Holds launches back, so that a sequence which keeps recurring can be replayed as a graph.
//
// Where a batch ends depends only on the shapes of the launches since the host last waited, so a program that
// repeats itself makes the same batches again. The first ones are short, as the GPU is idle until it gets
// them.
#pragma once

#include "runtime/gpu/graph_cache.hpp"

namespace accsh::runtime::gpu {

class Batch {
 public:
  explicit Batch(Card& card) : card_(card), graphs_(card) {}

  /// The host is likely to wait soon for one that `reduces`.
  void add(const KernelCall& call, std::span<const std::uint64_t> parameters, bool reduces,
           cuda::Stream stream);

  /// Gives the stream what is held. It must come before any other use of that stream.
  void flush(cuda::Stream stream);

  /// The host has waited for all launches so far.
  void note_idle() { since_idle_ = 0; }

  /// To be called before a kernel is unloaded.
  void forget_graphs() { graphs_.clear(); }

 private:
  Card& card_;
  GraphCache graphs_;
  Sequence held_;
  std::size_t since_idle_ = 0;
};

}  // namespace accsh::runtime::gpu
