// The data manager's placing of members that are mapped without their struct: see `StructBlock`.

#include <algorithm>

#include "runtime/data_manager.hpp"
#include "runtime/zeroes.hpp"

namespace accsh::runtime {
namespace {

/// A block has at least this much room on each side of its first member, as far as the allocation goes. So
/// the members of all structs of an array share one, unless the array is very large.
constexpr std::uint64_t least_room = 16ULL << 20;

}  // namespace

StructBlock* DataManager::struct_block_for(const Allocation& allocation, Address start, std::uint64_t bytes) {
  for (auto [next, end] = struct_blocks_.equal_range(&allocation); next != end; ++next) {
    if (next->second.low <= start && start + bytes <= next->second.high) return &next->second;
  }
  return nullptr;
}

/// If the device has no room for the struct, the member will get a block of its own.
void DataManager::reserve_struct_block(const Mapping& member, std::uint64_t struct_bytes,
                                       const Lease& lease) {
  Allocation& allocation = *member.allocation;
  if (member.size == allocation.extent() || struct_block_for(allocation, member.host, member.size) != nullptr)
    return;
  const std::uint64_t room = std::max(struct_bytes, least_room);
  const Address low = member.host - std::min(room, member.host - allocation.base);
  const Address high = member.end() + std::min(room, allocation.base + allocation.extent() - member.end());
  BlockRequest request{high - low, low};
  request.block = residency_.lend(allocation, {low, high}, {lease.site, true, lease.is_synchronous, true});
  if (request.block == nullptr && !device_.allocate({&request, 1}, true, lease.site)) return;
  if (allocation.is_read_only()) request.block->writable_size = 0;
  struct_blocks_.emplace(&allocation, StructBlock{low, high, request.block->base, request.block});
}

void DataManager::join_struct_block(Mapping& member, bool is_zeroed) {
  StructBlock& shared = *member.struct_block;
  member.block = shared.block;
  member.device = shared.device + (member.host - shared.low);
  shared.members.emplace(member.host, member.end());
  fit_bounds(shared, *member.allocation);
  if (!is_zeroed || shared.is_fresh) return;
  const Zeroes zeroes(member.size);
  const Piece piece{reinterpret_cast<Address>(zeroes.as<void>()), member.device, member.size, nullptr,
                    member.block};
  residency_.transfer(Direction::upload, {&piece, 1}, queue_sync, *member.site);
}

void DataManager::leave_struct_block(const Mapping& member) {
  StructBlock& shared = *member.struct_block;
  shared.members.erase(member.host);
  shared.is_fresh = false;
  residency_.forget_promises(shared.block);
  if (!shared.members.empty()) return fit_bounds(shared, *member.allocation);
  residency_.release(*shared.block);
  auto entry = struct_blocks_.lower_bound(member.allocation);
  while (&entry->second != &shared) ++entry;
  struct_blocks_.erase(entry);
}

void DataManager::fit_bounds(const StructBlock& shared, const Allocation& allocation) {
  const Address first = shared.members.begin()->first, end = shared.members.rbegin()->second;
  const Address base = shared.device + (first - shared.low);
  if (base != shared.block->base || end - first != shared.block->size)
    device_.set_bounds(*shared.block, base, end - first);
  shared.block->section_offset = first - allocation.base;
}

}  // namespace accsh::runtime
