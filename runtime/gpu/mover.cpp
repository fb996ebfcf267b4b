#include "runtime/gpu/mover.hpp"

#include <algorithm>

#include "runtime/gpu/blocks.hpp"

namespace accsh::runtime::gpu {
namespace {

/// Below this a copy through staging is as quick, and shares its call with its neighbours.
constexpr std::uint64_t smallest_direct = 32ULL << 10;

/// To pin takes longer than to stage, so it waits until most of a large block has moved twice.
constexpr std::uint64_t smallest_worth_pinning = 4ULL << 20;
constexpr int staged_transfers = 2;

/// A download fetches a gap up to this size rather than make another call.
constexpr std::uint64_t widest_fetched_gap = 8ULL << 10;

bool share_a_copy(Direction direction, const Piece& first, const Piece& second) {
  const Address end = first.device + first.size;
  if (second.device < end || first.block == nullptr || second.block == nullptr) return false;
  const bool is_one_block = first.block == second.block;
  if (!is_one_block && !Blocks::are_neighbours(*first.block, *second.block)) return false;
  if (direction == Direction::download) return second.device - end <= widest_fetched_gap;
  // An upload overwrites the gap, so that must be nothing but margins.
  if (is_one_block) return second.device == end;
  return end == first.block->base + first.block->size && second.device == second.block->base;
}

std::pair<Address, Address> host_range(std::span<const Piece> pieces) {
  Address low = UINT64_MAX, high = 0;
  for (const Piece& piece : pieces) {
    if (piece.owner == nullptr && pieces.size() > 1) continue;
    low = std::min(low, piece.host);
    high = std::max(high, piece.host + piece.size);
  }
  return {low, high};
}

}  // namespace

void Mover::transfer(Direction direction, std::span<const Piece> pieces, Stream& stream, bool is_async) {
  for (const Piece& piece : pieces) prepare_pages(direction, piece);
  bool reads_host_later = false;
  while (!pieces.empty()) {
    std::size_t count = 1;
    if (goes_directly(pieces.front(), is_async)) {
      move_directly(direction, pieces.front(), stream);
      reads_host_later = direction == Direction::upload;
    } else {
      while (count < pieces.size() && share_a_copy(direction, pieces[count - 1], pieces[count]) &&
             !goes_directly(pieces[count], is_async)) {
        ++count;
      }
      move_staged(direction, pieces.first(count), stream, is_async);
    }
    pieces = pieces.subspan(count);
  }
  // The program may change its data as soon as a synchronous clause has been carried out.
  if (reads_host_later && !is_async) streams_.settle(stream);
}

void Mover::upload(Address to, const void* from, std::uint64_t bytes, Stream& stream) {
  const Piece piece{reinterpret_cast<Address>(from), to, bytes};
  move_staged(Direction::upload, {&piece, 1}, stream, false);
}

void Mover::prepare_pages(Direction direction, const Piece& piece) {
  if (piece.size < smallest_worth_pinning || piece.owner == nullptr) return;
  const Allocation& owner = *piece.owner;
  const bool can_be_pinned = Memory::owns_pages(owner);
  if (can_be_pinned && pins_.has(owner.base)) return;
  const int transfers =
      can_be_pinned && 2 * piece.size >= owner.extent() ? pins_.count_transfer(owner.base) : 0;
  if (transfers > staged_transfers) {
    pin(owner);
  } else if (transfers <= 1 && direction == Direction::download) {
    copier_.touch(piece.host, piece.size);
  }
}

bool Mover::goes_directly(const Piece& piece, bool is_async) {
  if (piece.size < smallest_direct || piece.owner == nullptr || !Memory::owns_pages(*piece.owner))
    return false;
  return is_async ? pin(*piece.owner) : pins_.has(piece.owner->base);
}

void Mover::move_directly(Direction direction, const Piece& piece, Stream& stream) {
  streams_.settle_writers(piece.host, piece.host + piece.size, true);
  Completion completion{.holds = {piece.owner}};
  auto* host = reinterpret_cast<void*>(piece.host);
  if (direction == Direction::upload) {
    card_.check(card_.driver.upload(piece.device, host, piece.size, stream.use()), "take data");
  } else {
    card_.check(card_.driver.download(host, piece.device, piece.size, stream.use()), "give data back");
    completion.low = piece.host;
    completion.high = piece.host + piece.size;
  }
  streams_.complete_later(stream, std::move(completion));
}

void Mover::move_staged(Direction direction, std::span<const Piece> group, Stream& stream, bool is_async) {
  const bool is_upload = direction == Direction::upload;
  const auto [low, high] = host_range(group);
  if (is_upload) streams_.settle_writers(low, high, false);

  // Staging mirrors a window of the device's memory, which moves along the group.
  const Address end = group.back().device + group.back().size;
  for (Address window = group.front().device; window < end; window += Streams::staging_chunk) {
    const std::uint64_t bytes = std::min(end - window, Streams::staging_chunk);
    std::byte* staged = streams_.stage(bytes);
    Completion completion{.low = low, .high = high};
    std::vector<Move> moves;
    moves.reserve(std::min(group.size(), bytes / group.front().size + 2));
    for (const Piece& piece : group) {
      if (piece.device >= window + bytes) break;
      const Address from = std::max(piece.device, window);
      const Address to = std::min(piece.device + piece.size, window + bytes);
      auto* host = reinterpret_cast<void*>(piece.host + (from - piece.device));
      if (is_upload) {
        moves.push_back({staged + (from - window), host, to - from});
      } else {
        moves.push_back({host, staged + (from - window), to - from});
        // A synchronous download ends before the script can free anything.
        if (is_async) completion.holds.push_back(piece.owner);
      }
    }
    while (!group.empty() && group.front().device + group.front().size <= window + bytes)
      group = group.subspan(1);

    if (is_upload) {
      copier_.copy(moves);
      card_.check(card_.driver.upload(window, staged, bytes, stream.use()), "take data");
    } else {
      card_.check(card_.driver.download(staged, window, bytes, stream.use()), "give data back");
      completion.scatters = std::move(moves);
      streams_.complete_later(stream, std::move(completion), bytes == Streams::staging_chunk);
    }
  }
}

bool Mover::pin(const Allocation& allocation) {
  return Memory::owns_pages(allocation) && pins_.pin(card_, memory_.pages_around(allocation));
}

}  // namespace accsh::runtime::gpu
