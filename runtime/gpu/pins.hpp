// The pages of an engine that are locked in memory, so that its GPUs can reach them.
#pragma once

#include <mutex>
#include <unordered_map>

#include "runtime/gpu/card.hpp"
#include "runtime/memory.hpp"

namespace accsh::runtime::gpu {

/// Only what `Memory::pages_around` gives is pinned: the driver refuses ranges that overlap, and a copy that
/// is partly pinned. What one card has pinned serves them all. Any thread may call it at any time.
class Pins {
 public:
  /// Gives whether the pages now are pinned. The card's context must be current.
  bool pin(const Card& card, Pages pages);
  [[nodiscard]] bool has(Address start);
  /// Counts one more transfer of these pages, and gives how many there have been.
  int count_transfer(Address start);
  void unpin(Address start);

  /// For a card that is about to go.
  void unpin_all(const Card& card);

 private:
  std::mutex mutex_;
  std::unordered_map<Address, int> transfers_;
  std::unordered_map<Address, const Card*> pinners_;  ///< By start. Null where the driver refused.
};

}  // namespace accsh::runtime::gpu
