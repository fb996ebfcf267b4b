// Device memory, kept for reuse: the driver's own allocator is slow, and its `free` waits for the GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "runtime/gpu/streams.hpp"

namespace accsh::runtime::gpu {

/// Aligned to 256 bytes. Its address is 0 if there is none.
struct Extent {
  Address address = 0;
  std::uint64_t bytes = 0;
};

class Pool {
 public:
  Pool(Card& card, Streams& streams, std::uint64_t total_bytes)
      : card_(card), streams_(streams), most_idle_bytes_(total_bytes / 4) {}
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Holds zeroes, or what this engine left there. Gives none only when waiting and flushing did not help.
  [[nodiscard]] Extent take(std::uint64_t bytes);

  /// The same for the runtime's own needs, where having none is a fault.
  [[nodiscard]] Extent require(std::uint64_t bytes);

  /// Queued work may still use it: while asynchronous queues have work, it is reused only after `recycle`,
  /// which is for when all streams are idle.
  void retire(Extent extent);
  void recycle();

  /// Makes a call for which the driver takes device memory itself. If it finds too little, gives it what is
  /// idle here and calls again.
  [[nodiscard]] cuda::Result with_room(const std::function<cuda::Result()>& call);

  /// Called when memory runs out, to retire what can be done without.
  std::function<void()> on_shortage;

 private:
  Extent take_idle(std::uint64_t capacity);
  Extent take_retired(std::uint64_t capacity);
  Extent take_new(std::uint64_t capacity);
  Address allocate(std::uint64_t bytes);
  void flush();

  Card& card_;
  Streams& streams_;
  std::uint64_t most_idle_bytes_;
  std::map<std::uint64_t, std::vector<Address>> idle_;  ///< By size; the latest comes back first.
  std::uint64_t idle_bytes_ = 0;
  std::vector<Extent> retired_;
  std::uint64_t retired_bytes_ = 0;
  Extent arena_;  ///< What is left of the allocation that small extents are cut from.
  std::set<Address> allocations_;
};

}  // namespace accsh::runtime::gpu
