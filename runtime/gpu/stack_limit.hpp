// The size of each thread's stack on a GPU. The driver sets that much aside for every thread that the GPU can
// hold, and the size is the context's, which other engines and the host program share.
#pragma once

#include <cstdint>

#include "runtime/gpu/card.hpp"

namespace accsh::runtime::gpu {

/// One engine's claim on the limit. The card's context must be current.
class StackLimit {
 public:
  explicit StackLimit(const Card& card) : card_(card) {}

  [[nodiscard]] bool covers(std::uint64_t bytes) const { return bytes <= claimed_; }
  [[nodiscard]] cuda::Result claim(std::uint64_t bytes);

  /// Lowers the limit to what the others need, and gives whether it did. None of this engine's kernels may
  /// run.
  bool give_back();

 private:
  const Card& card_;
  std::uint64_t claimed_ = 0;
};

}  // namespace accsh::runtime::gpu
