#include "runtime/gpu/blocks.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

namespace accsh::runtime::gpu {
namespace {

/// Between short rows the full margin would be most of what is copied.
std::uint64_t margin_for(std::uint64_t size, std::size_t blocks) {
  return blocks == 1 || size >= 4096 ? margin : 16;
}

std::uint64_t digest_of(Address key, const Bounds& bounds) {
  std::uint64_t bits = 0;
  for (const std::uint64_t word : {key, bounds.base, bounds.size}) {
    bits = (bits ^ word) * hash_multiplier;
    bits = (bits ^ bits >> 32) * hash_multiplier;
    bits ^= bits >> 29;
  }
  return bits;
}

}  // namespace

struct Blocks::Slab {
  Extent extent;
  std::vector<Block> blocks;
  std::size_t live = 0;
  std::uint64_t bytes = 0;
  std::uint64_t digest = 0;       ///< Its part of the whole.
  std::uint64_t ticket = 0;       ///< While it is set aside,
  std::uint64_t bytes_aside = 0;  ///< with the size of its blocks.
  std::optional<Manifest> manifest;
  bool is_adopted = false;
  bool has_lost_note = false;

  [[nodiscard]] Block* find(Address address) {
    if (address - extent.address >= extent.bytes) return nullptr;
    return &*std::prev(std::ranges::upper_bound(blocks, address, {}, &Block::key));
  }
};

Blocks::Blocks(Card& card, Streams& streams, Pool& pool, std::uint64_t limit)
    : card_(card), streams_(streams), pool_(pool), limit_(limit) {}

Blocks::~Blocks() = default;

bool Blocks::allocate(std::span<BlockRequest> requests, bool is_zeroed, const Site* site) {
  auto slab = std::make_unique<Slab>();
  slab->blocks.resize(requests.size());
  slab->live = requests.size();
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const BlockRequest& request = requests[index];
    if (request.size > Memory::largest_object || bytes > Memory::largest_object) return false;
    const std::uint64_t gap = margin_for(request.size, requests.size());
    Block& block = slab->blocks[index];
    block.key = bytes;
    block.begin(align_up(bytes, gap) + gap + request.like % 16, request.size, Origin::device, site);
    bytes = align_up(block.base + block.size, 16) + gap;
  }
  const auto exceeds_limit = [&] { return limit_ != 0 && slab_bytes_ + bytes > limit_; };
  if (exceeds_limit()) pool_.on_shortage();
  if (exceeds_limit()) return false;
  slab->extent = pool_.take(bytes);
  const Address start = slab->extent.address;
  if (start == 0) return false;
  try {
    if (is_zeroed) card_.check(card_.driver.fill(start, 0, bytes, streams_.setup().use()), "clear memory");
  } catch (...) {
    pool_.retire(slab->extent);
    throw;
  }

  for (std::size_t index = 0; index < requests.size(); ++index) {
    Block& block = slab->blocks[index];
    block.key += start;
    block.base += start;
    block.side = Side::device;
    block.slab = slab.get();
    used_bytes_ += block.size;
    add_to_digest(block.key, block);
    requests[index].block = &block;
  }
  slab_bytes_ += slab->bytes = bytes;
  slabs_.emplace(start, std::move(slab));
  return true;
}

Allocation* Blocks::adopt(Address start, std::uint64_t bytes) {
  const auto next = slabs_.lower_bound(start);
  if (slab_block(start) != nullptr || (next != slabs_.end() && next->first - start < bytes)) return nullptr;
  auto slab = std::make_unique<Slab>(
      Slab{.extent = {start, bytes}, .blocks = std::vector<Block>(1), .live = 1, .is_adopted = true});
  Block& block = slab->blocks.front();
  block.begin(start, bytes, Origin::device, nullptr);
  block.key = start;
  block.side = Side::device;
  block.slab = slab.get();
  used_bytes_ += bytes;
  add_to_digest(block.key, block);
  slabs_.emplace(start, std::move(slab));
  return &block;
}

void Blocks::shelve(Allocation& allocation) {
  auto& block = static_cast<Block&>(allocation);
  if (block.slab->blocks.size() == 1 && !streams_.is_idle())
    former_.try_emplace({block.base, block.size}, block);
  block.is_released = true;
  used_bytes_ -= block.size;
  take_from_digest(block.key, block);
  for (const Address address : block.notes) {
    const auto note = noted_.find(address);
    if (note == noted_.end() || note->second != &block) continue;
    take_from_digest(address, block);
    noted_.erase(note);
  }
  block.notes.clear();
}

void Blocks::unshelve(Allocation& allocation, Address base, std::uint64_t size, const Site& site) {
  auto& block = static_cast<Block&>(allocation);
  block.begin(base, size, Origin::device, &site);
  block.is_released = false;
  used_bytes_ += size;
  add_to_digest(block.key, block);
}

void Blocks::release(Allocation& allocation) {
  auto& block = static_cast<Block&>(allocation);
  shelve(block);
  if (--block.slab->live != 0) return;

  digest_ -= block.slab->digest;  // What is left of it is of notes that it has lost.
  slab_bytes_ -= block.slab->bytes;
  const Extent extent = block.slab->extent;
  if (const auto& manifest = block.slab->manifest; manifest && manifest->count != 0)
    pool_.retire(manifest->parcels);
  held_.push_back(std::move(slabs_.extract(extent.address).mapped()));
  retire_unheld();
  if (streams_.is_idle()) recycle();
}

void Blocks::set_bounds(Allocation& allocation, Address base, std::uint64_t size) {
  auto& block = static_cast<Block&>(allocation);
  std::set<Address> keys{block.key};
  for (const Address address : block.notes) {
    if (const auto note = noted_.find(address); note != noted_.end() && note->second == &block)
      keys.insert(address);
  }
  for (const Address key : keys) take_from_digest(key, block);
  used_bytes_ += size - block.size;
  block.set_bounds(base, size);
  for (const Address key : keys) add_to_digest(key, block);
}

void Blocks::retire_unheld() {
  for (std::unique_ptr<Slab>& slab : std::exchange(held_, {})) {
    const bool is_held =
        std::ranges::any_of(slab->blocks, [](const Block& block) { return block.holds != 0; });
    if (!is_held && !slab->is_adopted) pool_.retire(slab->extent);
    (is_held ? held_ : retired_).push_back(std::move(slab));
  }
}

std::uint64_t Blocks::set_aside(const Convoy& convoy) {
  Slab& slab = *static_cast<const Block*>(convoy.pieces.front().block)->slab;
  slab.ticket = ++last_ticket_;
  slab.bytes_aside = convoy.bytes;
  used_bytes_ -= convoy.bytes;
  digest_ -= slab.digest;
  aside_.emplace(slab.ticket, std::move(slabs_.extract(slab.extent.address).mapped()));
  return slab.ticket;
}

Blocks::Slab* Blocks::restore(std::uint64_t ticket) {
  const auto found = aside_.extract(ticket);
  if (found.empty()) return nullptr;
  Slab& slab = *found.mapped();
  slab.ticket = 0;
  used_bytes_ += slab.bytes_aside;
  digest_ += slab.digest;
  slabs_.emplace(slab.extent.address, std::move(found.mapped()));
  return &slab;
}

Extent Blocks::take_back(std::uint64_t ticket, const Site& site) {
  const auto found = aside_.find(ticket);
  if (found == aside_.end() || found->second->has_lost_note) return {};
  Slab* slab = restore(ticket);
  if (slab->blocks.front().site != &site) {
    for (Block& block : slab->blocks) block.site = &site;
  }
  return slab->extent;
}

void Blocks::discard(std::uint64_t ticket) {
  Slab* slab = restore(ticket);
  if (slab == nullptr) return;
  // The slab goes with its last block.
  for (Block& block : std::span(slab->blocks)) release(block);
}

void Blocks::discard_all() {
  while (!aside_.empty()) discard(aside_.begin()->first);
}

std::optional<Manifest>& Blocks::manifest_of(const Convoy& convoy) {
  return static_cast<const Block*>(convoy.pieces.front().block)->slab->manifest;
}

void Blocks::add_to_digest(Address key, const Block& block) {
  const std::uint64_t part = digest_of(key, block);
  block.slab->digest += part;
  digest_ += part;
}

void Blocks::take_from_digest(Address key, const Block& block) {
  const std::uint64_t part = digest_of(key, block);
  block.slab->digest -= part;
  digest_ -= part;
}

void Blocks::recycle() {
  retired_.clear();
  former_.clear();
}

Allocation* Blocks::find(Address address) const {
  const auto note = noted_.find(address);
  if (note != noted_.end() && note->second->slab->ticket == 0) return note->second;
  Block* block = slab_block(address);
  return block != nullptr && !block->is_released ? block : nullptr;
}

const Allocation* Blocks::record_at(Address base, std::uint64_t size) const {
  if (const auto former = former_.find({base, size}); former != former_.end()) return &former->second;
  const Block* block = slab_block(base);
  for (auto slab = retired_.begin(); block == nullptr && slab != retired_.end(); ++slab)
    block = (*slab)->find(base);
  for (auto slab = aside_.begin(); block == nullptr && slab != aside_.end(); ++slab)
    block = slab->second->find(base);
  return block != nullptr && block->base == base && block->size == size ? block : nullptr;
}

Blocks::Block* Blocks::slab_block(Address address) const {
  const auto next = slabs_.upper_bound(address);
  return next == slabs_.begin() ? nullptr : std::prev(next)->second->find(address);
}

void Blocks::note_pointer(Pointer pointer) {
  auto& block = static_cast<Block&>(*allocation_of(pointer));
  if (pointer.address == block.base || pointer.address == 0) return;
  // A slab that is set aside could not come back without its note.
  if (const auto note = noted_.find(pointer.address); note != noted_.end())
    note->second->slab->has_lost_note |= note->second->slab->ticket != 0 && note->second != &block;
  Block*& noted = noted_[pointer.address];
  if (noted == &block) return;
  if (noted != nullptr && noted->slab->ticket == 0) take_from_digest(pointer.address, *noted);
  add_to_digest(pointer.address, block);
  noted = &block;
  block.notes.push_back(pointer.address);
}

bool Blocks::are_neighbours(const Allocation& first, const Allocation& second) {
  const auto& before = static_cast<const Block&>(first);
  const auto& after = static_cast<const Block&>(second);
  return before.slab == after.slab && &before + 1 == &after;
}

PointerTable Blocks::table() const {
  std::vector<TableEntry> ranges;
  for (const auto& [start, slab] : slabs_) {
    for (const Block& block : slab->blocks) {
      if (!block.is_released) ranges.push_back({block.key, block.base, block.size, 0});
    }
  }
  PointerTable table{.exact_count = std::bit_ceil(2 * (ranges.size() + noted_.size()) + 1)};
  table.entries.reserve(table.exact_count + ranges.size());
  table.entries.resize(table.exact_count);
  const std::uint64_t mask = table.exact_count - 1;
  const auto insert = [&](const TableEntry& entry) {
    std::uint64_t slot = first_probe(entry.key, mask);
    while (table.entries[slot].key != 0 && table.entries[slot].key != entry.key) slot = (slot + 1) & mask;
    table.entries[slot] = entry;
  };
  for (const TableEntry& range : ranges) insert({range.base, range.base, range.size, 0});
  for (const auto& [address, block] : noted_) {
    if (block->slab->ticket == 0) insert({address, block->base, block->size, 0});
  }
  table.entries.insert(table.entries.end(), ranges.begin(), ranges.end());
  return table;
}

}  // namespace accsh::runtime::gpu
