// Copies between the host and a GPU: straight from pinned memory, or else through staging.
#pragma once

#include <mutex>
#include <span>
#include <unordered_map>

#include "runtime/gpu/streams.hpp"

namespace accsh::runtime::gpu {

/// A staged upload reads the host at once, and a staged download writes it when its stream is settled.
/// Neighbouring pieces share one copy, so many rows cost little more than one array.
class Mover {
 public:
  Mover(Card& card, Copier& copier, Streams& streams) : card_(card), copier_(copier), streams_(streams) {}
  ~Mover();
  Mover(const Mover&) = delete;
  Mover& operator=(const Mover&) = delete;

  void transfer(Direction direction, std::span<const Piece> pieces, Stream& stream, bool is_async);

  /// The runtime's own bytes, which are read at once.
  void upload(Address to, const void* from, std::uint64_t bytes, Stream& stream);

  /// Only whole blocks of the engine's are pinned: the driver refuses ranges that overlap, and a copy that
  /// is partly pinned. Gives whether the allocation now is.
  bool pin(const Allocation& allocation);
  void unpin(const Allocation& allocation);

 private:
  bool goes_directly(const Piece& piece, bool is_async);
  void move_directly(Direction direction, const Piece& piece, Stream& stream);
  void move_staged(Direction direction, std::span<const Piece> group, Stream& stream, bool is_async);

  Card& card_;
  Copier& copier_;
  Streams& streams_;
  std::mutex pins_mutex_;
  std::unordered_map<Address, bool> pins_;  ///< By base: whether the driver agreed.
};

}  // namespace accsh::runtime::gpu
