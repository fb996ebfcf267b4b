// The data manager's handling of data that no clause names.

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/data_manager.hpp"
#include "runtime/shipment.hpp"

namespace accsh::runtime {
namespace {

/// Calls `visit(holder, reach of its target)` for each pointer in the elements of a walk.
template <typename Visit>
void for_each_pointer(const Walk& walk, const Visit& visit) {
  const auto& [mapping, reach, first] = walk;
  const std::uint64_t step = std::max<std::uint64_t>(reach->element_size, 1);
  for (std::uint64_t element = first; element < mapping->size; element += step) {
    for (const Reach::Link& link : reach->links) {
      const Address holder = mapping->host + element + link.offset;
      if (mapping->contains(holder, sizeof(Address))) visit(holder, link.target);
    }
  }
}

void store_address(Address holder, Address value) {
  std::memcpy(reinterpret_cast<void*>(holder), &value, sizeof value);
}

Allocation* live_allocation(Pointer pointer) {
  Allocation* allocation = allocation_of(pointer);
  const bool is_usable = allocation != nullptr && allocation->size != 0 && allocation->side == Side::host;
  return is_usable ? allocation : nullptr;
}

}  // namespace

/// Maps an allocation and all that its pointers lead to, in one slab and one transfer.
class DataManager::ImplicitMapper {
 public:
  ImplicitMapper(DataManager& data, Region& region, const Site& site)
      : data_(data), region_(region), site_(site) {}

  void map(Pointer pointer, const Reach* reach) {
    visit(pointer, reach);
    // A list may be long, so this is no recursion.
    while (!unwalked_.empty()) {
      const Walk walk = unwalked_.back();
      unwalked_.pop_back();
      for_each_pointer(walk, [&](Address holder, const Reach* target) {
        const Pointer value = load_pointer(data_.memory_, holder);
        if (const Mapping* mapping = visit(value, target)) {
          edges_.push_back({std::get<Mapping*>(walk), holder, value.address, mapping});
        }
      });
    }
    if (!created_.empty() || !edges_.empty()) send();
  }

 private:
  struct Edge {
    Mapping* parent;
    Address holder, value;
    const Mapping* target;
  };

  /// Gives the mapping that a kernel will find behind `pointer`.
  Mapping* visit(Pointer pointer, const Reach* reach) {
    Allocation* allocation = live_allocation(pointer);
    if (allocation == nullptr) return nullptr;
    data_.unpack_if_row(allocation);
    Mapping* mapping = data_.present_.nearest(*allocation, pointer.address);
    if (mapping == nullptr) {
      mapping = created_.emplace_back(&data_.insert(allocation->base, allocation->size, *allocation, site_));
      mapping->creator = &region_;
      mapping->is_implicit = true;
    }
    if (!mapping->is_implicit || mapping->creator != &region_) return mapping;

    // Another variable of the region may have brought it here, for another use.
    if (data_.is_packed(allocation)) data_.unpack();
    mapping->is_written |= reach == nullptr || reach->is_written;
    if (reach == nullptr || reach->links.empty()) return mapping;
    const auto step = static_cast<std::int64_t>(std::max<std::uint64_t>(reach->element_size, 1));
    const std::int64_t first =
        (static_cast<std::int64_t>(pointer.address - mapping->host) % step + step) % step;
    const Walk walk(mapping, reach, first);
    if (region_.walks.insert(walk).second) unwalked_.push_back(walk);
    return mapping;
  }

  void send() {
    // The program does not know of these copies, so it could not wait for them.
    if (Monitor* monitor = data_.memory_.monitor) monitor->ordered(data_.device_, queue_sync, region_.queue);
    region_.queue = queue_sync;
    if (!created_.empty()) data_.give_blocks(created_, false, site_);
    for (Mapping* mapping : created_) {
      mapping->structured = 1;
      region_.implicit.push_back(mapping);
    }
    for (const Edge& edge : edges_) data_.attach(*edge.parent, edge.holder, edge.value, *edge.target);

    Shipment shipment(Direction::upload);
    for (Mapping* mapping : created_) shipment.add(*mapping, mapping->host, mapping->size);
    for (const Edge& edge : edges_) {
      Link& link = edge.parent->links.at(edge.holder);
      if (link.is_unsent) shipment.add_link(*edge.parent, edge.holder, link);
    }
    shipment.send(data_.device_, queue_sync, site_);
  }

  DataManager& data_;
  Region& region_;
  const Site& site_;
  std::vector<Mapping*> created_;
  std::vector<Walk> unwalked_;
  std::vector<Edge> edges_;
};

void DataManager::map_implicit(Region& region, const ImplicitData& data, Pointer pointer) {
  if (is_shared_) return;
  if (data.if_absent == ImplicitData::IfAbsent::copy) {
    if (map_implicit_packed(region, data, pointer)) return;
    ImplicitMapper(*this, region, data.site).map(pointer, data.reach);
    return;
  }
  const Allocation* allocation = live_allocation(pointer);
  unpack_if_row(allocation);
  if (data.if_absent == ImplicitData::IfAbsent::fail && allocation != nullptr &&
      present_.nearest(*allocation, pointer.address) == nullptr) {
    throw Fault(
        Kind::not_present, data.site.where,
        "'{}' is not present on the device, as 'default(present)' demands; map it first, or name it in a "
        "data clause",
        data.site.name);
  }
}

Pointer DataManager::map_result(Region& region, const ImplicitData& data, Pointer pointer) {
  const Allocation* slot = device_.borrow_slot();
  if (slot == nullptr) {
    map_implicit(region, data, pointer);
    return translate(pointer, pointer);
  }
  region.queue = queue_sync;  // As for any implicit copy.
  region.results.push_back({pointer.address, data.reach->element_size, slot});
  std::memcpy(slot->data(), reinterpret_cast<const void*>(pointer.address), data.reach->element_size);
  return slot->pointer();
}

void DataManager::collect_results(Region& region, bool copies_out) {
  // Nothing can borrow a slot before this returns, and the wait may throw.
  const std::vector<Result> results = std::exchange(region.results, {});
  for (const Result& result : results) device_.give_back_slot(*result.slot);
  if (results.empty() || !copies_out) return;
  device_.wait(queue_sync);
  for (const auto& [host, size, slot] : results)
    std::memcpy(reinterpret_cast<void*>(host), slot->data(), size);
}

void DataManager::copy_back_implicit(const Region& region) {
  const bool holds_pointers = std::ranges::any_of(
      region.walks, [](const Walk& walk) { return std::get<Mapping*>(walk)->is_written; });
  // A kernel's fault must come now, or it would leave device addresses in host memory.
  if (holds_pointers) device_.wait(queue_sync);

  copy_back_packs(region);
  // Mappings that one variable brought are together.
  for (auto next = region.implicit.begin(); next != region.implicit.end();) {
    const Site& site = *(*next)->site;
    Shipment shipment(Direction::download);
    for (; next != region.implicit.end() && (*next)->site == &site; ++next) {
      Mapping& mapping = **next;
      if (!mapping.is_written) continue;
      if (holds_pointers) {
        shipment.add_raw(mapping, mapping.host, mapping.size);
      } else {
        shipment.add(mapping, mapping.host, mapping.size);
      }
    }
    shipment.send(device_, queue_sync, site);
  }
  if (!holds_pointers) return;
  device_.wait(queue_sync);
  restore_pointers(region);
}

/// The kernel may have changed pointers too, so each that came back is translated rather than put back.
void DataManager::restore_pointers(const Region& region) {
  const auto came_back = [](const Mapping& mapping) {
    return mapping.is_written && mapping.allocation->writable_size != 0;
  };
  for (const Mapping* mapping : region.implicit) {
    if (!came_back(*mapping)) continue;
    for (const auto& [holder, link] : mapping->links) {
      if (load_pointer(memory_, holder).address == link.device_value) store_address(holder, link.host_value);
    }
  }
  for (const Walk& walk : region.walks) {
    if (!came_back(*std::get<Mapping*>(walk))) continue;
    for_each_pointer(walk, [&](Address holder, const Reach* /*target*/) {
      const Pointer value = load_pointer(memory_, holder);
      if (value.address == 0 || allocation_of(value) != nullptr) return;
      const Pointer host = host_pointer(value.address);
      if (host.address == 0) return;
      store_address(holder, host.address);
      if (host.is_stray()) memory_.note_stray(host);
    });
  }
}

}  // namespace accsh::runtime
