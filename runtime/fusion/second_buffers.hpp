// A fused kernel writes an array that its other threads still read to a second buffer. The two then trade
// roles, until the array is brought home to its block.
#pragma once

#include <list>

#include "runtime/device.hpp"

namespace accsh::runtime {

class SecondBuffers {
 public:
  struct Pair {
    Address home = 0;
    Allocation* buffer = nullptr;
    bool is_away = false;
    bool is_in_use = true;   ///< Since the last `note_end`.
    double* gain = nullptr;  ///< Is charged the time of bringing it home.

    [[nodiscard]] Address present() const { return is_away ? buffer->base : home; }
    [[nodiscard]] Address other() const { return is_away ? home : buffer->base; }
  };

  /// Copies go to whichever `queue` is at the time.
  SecondBuffers(Device& device, const Queue& queue) : device_(device), queue_(queue) {}

  /// Where those bytes lie now. An array that has only some of them, or more, comes home first.
  Address locate(Address home, std::uint64_t bytes);
  /// Null if the device has no memory to spare. It lasts until `release`, or a call for an overlapping array.
  Pair* pair_for(Address home, std::uint64_t bytes, const Site& site);

  void bring_home(Address start = 0, std::uint64_t bytes = UINT64_MAX);
  /// The buffers may now make way for those of other arrays.
  void note_end() {
    for (Pair& pair : pairs_) pair.is_in_use = false;
  }
  /// Nothing may be away.
  void release();

  [[nodiscard]] bool is_any_away(Address start = 0, std::uint64_t bytes = UINT64_MAX) const;
  [[nodiscard]] std::uint64_t bytes() const;

 private:
  Device& device_;
  const Queue& queue_;
  std::list<Pair> pairs_;  ///< They do not overlap.
};

}  // namespace accsh::runtime
