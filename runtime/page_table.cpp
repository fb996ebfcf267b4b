#include "runtime/page_table.hpp"

#include <limits>
#include <mutex>

#include "runtime/allocation.hpp"

namespace accsh::runtime {
namespace {

constexpr std::int64_t irregular = std::numeric_limits<std::int64_t>::min();
constexpr std::uint64_t system_page = 4096;
constexpr std::size_t leaf_bytes = sizeof(PageTable::Entry) << PageTable::leaf_bits;
constexpr std::size_t directory_bytes =
    sizeof(void*) << (PageTable::address_bits - PageTable::page_bits - PageTable::leaf_bits);

}  // namespace

PageTable::PageTable() : directory_(levels_.emplace_back(directory_bytes).as<Entry*>()) {}

const Bounds* PageTable::look_up_slowly(Address address) const noexcept {
  Entry entry{};
  if (address >> address_bits == 0) {
    const Entry* leaf = directory_[address >> (page_bits + leaf_bits)];
    if (leaf != nullptr) entry = leaf[address >> page_bits & leaf_mask];
  } else if (has_far_strays_.load(std::memory_order_relaxed)) {
    entry.first = irregular;
  }
  if (entry.first < 0) {
    const std::shared_lock lock(mutex_);
    if (const auto stray = strays_.find(address); stray != strays_.end()) return stray->second;
    if (const Bounds* bounds = find_foreign(address)) return bounds;
    entry.first &= ~irregular;
  }
  return entry.first == 0 ? &no_bounds : record_in(entry, address);
}

const Bounds* PageTable::find_foreign(Address address) const {
  // Spans may nest or touch. One that holds the address is better than one that ends at it.
  const Bounds* ends_here = nullptr;
  for (auto span = foreign_.upper_bound(address); span != foreign_.begin();) {
    const Bounds* bounds = (--span)->second;
    if (address - bounds->base < extent_of(*bounds)) return bounds;
    if (address - bounds->base == extent_of(*bounds)) ends_here = bounds;
  }
  return ends_here;
}

void PageTable::note_stray(Pointer pointer) {
  const std::unique_lock lock(mutex_);
  stray_mask_ = 0;
  strays_[pointer.address] = pointer.bounds;
  strays_of_.emplace(pointer.bounds, pointer.address);
  mark_irregular(pointer.address);
  if (pointer.address >> address_bits == 0)
    stray_pages_.insert(pointer.address / page_size * sizeof(Entry) / system_page);
}

std::uint64_t PageTable::stray_bytes() const {
  constexpr std::uint64_t note_bytes = 128;
  const std::shared_lock lock(mutex_);
  return strays_of_.size() * note_bytes + stray_pages_.size() * 2 * system_page;
}

void PageTable::forget_strays(const Bounds& bounds) {
  const std::unique_lock lock(mutex_);
  const auto [first, last] = strays_of_.equal_range(&bounds);
  for (auto note = first; note != last; ++note) {
    const auto stray = strays_.find(note->second);
    if (stray != strays_.end() && stray->second == &bounds) strays_.erase(stray);
  }
  strays_of_.erase(first, last);
  if (strays_.empty()) stray_mask_ = ~0ULL;
}

void PageTable::add_pages(Address start, std::uint64_t bytes, const Bounds* first, std::uint32_t slot_size) {
  const std::unique_lock lock(mutex_);
  const std::uint64_t reciprocal =
      slot_size == 0 ? 0 : ((1ULL << reciprocal_bits) + slot_size - 1) / slot_size;
  for (Address page = start; page < start + bytes; page += page_size) {
    Entry& entry = entry_for(page);
    entry.reciprocal = static_cast<std::uint32_t>(reciprocal);
    entry.slot_size = slot_size;
    std::atomic_ref(entry.first).fetch_or(reinterpret_cast<std::int64_t>(first), std::memory_order_release);
  }
}

void PageTable::add_foreign(const Bounds& bounds) {
  const std::unique_lock lock(mutex_);
  foreign_.emplace(bounds.base, &bounds);
  for (Address page = bounds.base & ~(page_size - 1); page <= bounds.base + bounds.size; page += page_size) {
    mark_irregular(page);
  }
}

void PageTable::remove_foreign(const Bounds& bounds) {
  const std::unique_lock lock(mutex_);
  auto span = foreign_.lower_bound(bounds.base);
  while (span->second != &bounds) ++span;
  foreign_.erase(span);
}

PageTable::Entry& PageTable::entry_for(Address address) {
  Entry*& leaf = directory_[address >> (page_bits + leaf_bits)];
  if (leaf == nullptr) leaf = levels_.emplace_back(leaf_bytes).as<Entry>();
  return leaf[address >> page_bits & leaf_mask];
}

void PageTable::mark_irregular(Address address) {
  if (address >> address_bits != 0) {
    has_far_strays_ = true;
  } else {
    entry_for(address).first |= irregular;
  }
}

}  // namespace accsh::runtime
