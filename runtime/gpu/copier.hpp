// Copies host memory to and from staging. One core does that at a fraction of the link's speed.
#pragma once

#include <memory>
#include <span>

#include "runtime/gang_pool.hpp"

namespace accsh::runtime::gpu {

struct Move {
  void* to;
  const void* from;
  std::uint64_t bytes;
};

class Copier {
 public:
  explicit Copier(Runtime& runtime) : runtime_(runtime) {}

  /// In any order, and on several threads if there is much to move.
  void copy(std::span<const Move> moves);

 private:
  Runtime& runtime_;
  std::unique_ptr<GangPool> pool_;  ///< Started by the first large copy.
};

}  // namespace accsh::runtime::gpu
