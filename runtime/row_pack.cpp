#include "runtime/row_pack.hpp"

#include <algorithm>
#include <cstring>

namespace accsh::runtime {
namespace {

/// Each record lies before its row, far from the last one, so it is fetched this many rows ahead.
constexpr std::size_t prefetch_distance = 16;

bool is_plain(const Allocation* allocation) {
  return allocation != nullptr && allocation->origin != Origin::foreign && !allocation->is_read_only();
}

/// Gives false if the row is out of order with the last one, and of the same allocation.
bool add_row(RowPack& pack, const Piece& row) {
  std::vector<Piece>& pieces = pack.convoy.pieces;
  if (pieces.empty() || pieces.back().owner != row.owner) {
    pack.bundle.members.push_back(row.owner);
    pieces.push_back(row);
    return true;
  }
  Piece& last = pieces.back();
  if (row.host > last.host + last.size) {
    pieces.push_back(row);
  } else {
    last.size = std::max(last.size, row.host + row.size - last.host);
  }
  return row.host >= pieces.back().host;
}

}  // namespace

bool RowPack::serves(const RowRequest& wanted) const {
  return request == wanted &&
         std::memcmp(reinterpret_cast<const void*>(wanted.table), pointers.data(), wanted.table_bytes) == 0;
}

bool RowPack::find_rows(const Memory& memory, Allocation& table_allocation) {
  const std::size_t count = request.table_bytes / sizeof(Address);
  if (!is_plain(&table_allocation) || count > UINT32_MAX) return false;
  unwatch(table_allocation);
  pointers.resize(count);
  std::memcpy(pointers.data(), reinterpret_cast<const void*>(request.table), request.table_bytes);
  rows.reserve(count);
  convoy.pieces.reserve(count);
  bundle.members.reserve(count + 1);
  for (std::uint32_t place = 0; place < count; ++place) {
    __builtin_prefetch(memory.look_up(pointers[std::min(place + prefetch_distance, count - 1)], Side::host));
    const Address pointer = pointers[place];
    if (pointer == 0) continue;
    Allocation* owner = allocation_of({pointer, memory.look_up(pointer, Side::host)});
    if (!is_plain(owner)) return false;
    unwatch(*owner);
    const Piece row = request.is_implicit() ? Piece{owner->base, 0, owner->size, owner}
                                            : Piece{pointer + request.offset, 0, request.size, owner};
    if (!Pointer{row.host, owner}.allows(row.size, false) || !add_row(*this, row)) return false;
    rows.push_back({place, static_cast<std::uint32_t>(convoy.pieces.size() - 1)});
  }
  bundle.members.push_back(&table_allocation);
  return !rows.empty();
}

bool RowPack::give_blocks(Device& device, bool is_zeroed, const Site& site) {
  std::vector<BlockRequest> requests;
  requests.reserve(convoy.pieces.size());
  for (const Piece& piece : convoy.pieces) requests.push_back({piece.size, piece.host});
  if (!device.allocate(requests, is_zeroed, site)) return false;

  for (std::size_t index = 0; index < requests.size(); ++index) {
    Piece& piece = convoy.pieces[index];
    Allocation& block = *requests[index].block;
    block.section_offset = piece.host - piece.owner->base;
    piece.device = block.base;
    piece.block = &block;
    convoy.bytes += piece.size;
  }
  device_pointers.resize(pointers.size());
  for (const auto& [place, index] : rows) {
    const Piece& piece = convoy.pieces[index];
    device_pointers[place] = piece.device + (pointers[place] - piece.host);
    if (pointers[place] != piece.host) device.note_pointer({device_pointers[place], piece.block});
  }
  return true;
}

}  // namespace accsh::runtime
