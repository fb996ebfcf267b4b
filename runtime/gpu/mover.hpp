// Copies between the host and a GPU: straight from pinned memory, or else through staging.
#pragma once

#include <span>

#include "runtime/gpu/pins.hpp"
#include "runtime/gpu/streams.hpp"

namespace accsh::runtime::gpu {

/// A staged upload reads the host at once, and a staged download writes it when its stream is settled.
/// Neighbouring pieces share one copy, so many rows cost little more than one array.
class Mover {
 public:
  Mover(Card& card, Memory& memory, Pins& pins, Copier& copier, Streams& streams)
      : card_(card), memory_(memory), pins_(pins), copier_(copier), streams_(streams) {}
  ~Mover() { pins_.unpin_all(card_); }
  Mover(const Mover&) = delete;
  Mover& operator=(const Mover&) = delete;

  void transfer(Direction direction, std::span<const Piece> pieces, Stream& stream, bool is_async);

  /// The runtime's own bytes, which are read at once.
  void upload(Address to, const void* from, std::uint64_t bytes, Stream& stream);

  /// Gives whether the allocation now is pinned, which it can be only if it `owns_pages`.
  bool pin(const Allocation& allocation);

 private:
  void prepare_pages(Direction direction, const Piece& piece);
  bool goes_directly(const Piece& piece, bool is_async);
  void move_directly(Direction direction, const Piece& piece, Stream& stream);
  void move_staged(Direction direction, std::span<const Piece> group, Stream& stream, bool is_async);

  Card& card_;
  Memory& memory_;
  Pins& pins_;
  Copier& copier_;
  Streams& streams_;
};

}  // namespace accsh::runtime::gpu
