// Copies host memory to and from staging. One core does that at a fraction of the link's speed.
#pragma once

#include <functional>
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

  /// Has the system provide the pages of writable memory, on several threads: to clear a fresh page takes one
  /// core ten times as long as the link takes to fill it.
  void touch(Address start, std::uint64_t bytes);

 private:
  void run(std::size_t shares, const std::function<void(std::size_t)>& work);

  Runtime& runtime_;
  std::unique_ptr<GangPool> pool_;  ///< Started by the first large copy.
};

}  // namespace accsh::runtime::gpu
