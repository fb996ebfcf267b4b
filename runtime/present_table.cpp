#include "runtime/present_table.hpp"

#include <algorithm>

namespace accsh::runtime {

void Mapping::take(Allocation& own) {
  block = &own;
  device = own.base;
  own.section_offset = host - allocation->base;
  if (allocation->is_live && allocation->is_read_only()) own.writable_size = 0;
}

Mapping* PresentTable::find(Address start, std::uint64_t bytes) const {
  if (recent_ != mappings_.end() && start - recent_->first < recent_->second.size) return &recent_->second;
  auto found = mappings_.upper_bound(start);
  if (found != mappings_.begin() && start < std::prev(found)->second.end()) {
    --found;
  } else if (found == mappings_.end() || found->first - start >= bytes) {
    return nullptr;
  }
  recent_ = found;
  return &found->second;
}

Mapping* PresentTable::nearest(const Allocation& allocation, Address address) const {
  address = std::clamp(address, allocation.base, allocation.base + allocation.extent());
  const auto next = mappings_.upper_bound(address);
  Mapping* below = next == mappings_.begin() ? nullptr : &std::prev(next)->second;
  Mapping* above = next == mappings_.end() ? nullptr : &next->second;

  // The host program may have bound the same memory under two names, which overlap.
  const auto belongs = [&](const Mapping* mapping) {
    return mapping != nullptr &&
           (mapping->allocation == &allocation ||
            (mapping->host < allocation.base + allocation.extent() && allocation.base < mapping->end()));
  };
  if (!belongs(below)) return belongs(above) ? above : nullptr;
  if (!belongs(above) || address < below->end()) return below;
  return address - below->end() <= above->host - address ? below : above;
}

std::size_t PresentTable::count(const Allocation& allocation) const {
  return static_cast<std::size_t>(std::distance(
      mappings_.lower_bound(allocation.base), mappings_.lower_bound(allocation.base + allocation.extent())));
}

Mapping* PresentTable::in_block(const Allocation& block, Address device_address) {
  if (by_block_.empty()) {
    for (auto& [host, mapping] : mappings_) by_block_.emplace_back(mapping.block, &mapping);
    std::ranges::sort(by_block_);
  }
  Mapping* found = nullptr;
  auto entry = std::ranges::lower_bound(by_block_, std::pair<const Allocation*, Mapping*>(&block, nullptr));
  for (; entry != by_block_.end() && entry->first == &block; ++entry) {
    found = entry->second;
    if (device_address - found->device < found->size) break;
  }
  return found;
}

Mapping& PresentTable::insert(Address host, std::uint64_t size, Allocation& allocation, const Site& site) {
  by_block_.clear();
  const auto hint = recent_ == mappings_.end() ? recent_ : std::next(recent_);
  recent_ = mappings_.try_emplace(hint, host);
  Mapping& mapping = recent_->second;
  mapping.host = host;
  mapping.size = size;
  mapping.allocation = &allocation;
  mapping.site = &site;
  return mapping;
}

void PresentTable::erase(const Mapping& mapping) {
  by_block_.clear();
  const bool is_recent = recent_ != mappings_.end() && &recent_->second == &mapping;
  recent_ = mappings_.erase(is_recent ? recent_ : mappings_.find(mapping.host));
}

}  // namespace accsh::runtime
