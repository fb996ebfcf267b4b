// The data manager's handling of data that no clause names.

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/data_manager.hpp"
#include "runtime/shipment.hpp"

namespace accsh::runtime {
namespace {

std::int64_t step_of(const Reach& reach) {
  return static_cast<std::int64_t>(std::max<std::uint64_t>(reach.element_size, 1));
}

bool is_flexible(const Reach& reach) {
  return std::ranges::any_of(reach.links, [](const Reach::Link& link) { return link.stride != 0; });
}

/// Of the elements in line with the one at `pointer`, the offset from `start` of the one that holds `start`.
std::int64_t element_around(Address start, Address pointer, const Reach& reach) {
  const auto offset = static_cast<std::int64_t>(pointer - start);
  if (is_flexible(reach)) return offset;
  const std::int64_t rest = offset % step_of(reach);
  return rest > 0 ? rest - step_of(reach) : rest;
}

/// Calls `visit(holder, reach of its target)` for each pointer in [start, end), of the elements from `first`.
template <typename Visit>
void for_each_pointer(Address start, Address end, Address first, const Reach& reach, const Visit& visit) {
  const bool is_alone = is_flexible(reach);
  for (Address element = first; element < end; element += step_of(reach)) {
    for (const Reach::Link& link : reach.links) {
      for (Address holder = element + link.offset; holder + sizeof(Address) <= end; holder += link.stride) {
        if (holder >= start) visit(holder, link.target);
        if (link.stride == 0) break;
      }
    }
    if (is_alone) break;
  }
}

template <typename Visit>
void for_each_pointer(const Walk& walk, const Visit& visit) {
  const auto& [mapping, reach, first] = walk;
  for_each_pointer(mapping->host, mapping->end(), mapping->host + first, *reach, visit);
}

/// Stores the bytes that differ between the halves of a mapping's twin, and touches no others.
void store_differences(const Mapping& mapping) {
  before_host_access(*mapping.allocation, mapping.host, mapping.size, true);
  const std::byte* now = mapping.twin->data();
  const std::byte* end = now + mapping.size;
  for (const std::byte* next = now; next != end;) {
    const std::byte* first = std::mismatch(next, end, next + mapping.size).first;
    next = std::mismatch(first, end, first + mapping.size, std::not_equal_to()).first;
    std::copy(first, next, reinterpret_cast<std::byte*>(mapping.host) + (first - now));
  }
}

bool comes_back(const Mapping& mapping) { return mapping.is_written && !mapping.allocation->is_read_only(); }

void store_address(Address holder, Address value) {
  std::memcpy(reinterpret_cast<void*>(holder), &value, sizeof value);
}

Allocation* live_allocation(Pointer pointer) {
  Allocation* allocation = allocation_of(pointer);
  const bool is_usable = allocation != nullptr && allocation->extent() != 0 && allocation->side == Side::host;
  return is_usable ? allocation : nullptr;
}

}  // namespace

/// Maps an allocation and all that its pointers lead to, in one slab and one transfer.
class DataManager::ImplicitMapper {
 public:
  ImplicitMapper(DataManager& data, Region& region, const Site& site)
      : data_(data), region_(region), site_(site) {}

  void map(Pointer pointer, const Reach* reach) {
    try {
      follow(pointer, reach);
    } catch (...) {
      for (Mapping* mapping : created_) data_.remove(*mapping);
      throw;
    }
    if (!created_.empty() || !edges_.empty()) send();
    for (const Mapping* mapping : used_) {
      if (mapping->is_written)
        data_.residency_.promise_copy_out(mapping->block, {mapping->host, mapping->end()});
      if (mapping->struct_block == nullptr)
        data_.residency_.set_writable_by_pointers(mapping->block, mapping->is_written);
    }
  }

 private:
  struct Edge {
    Mapping* parent;
    Address holder, value;
    const Mapping* target;
  };

  void follow(Pointer pointer, const Reach* reach) {
    visit(pointer, reach);
    // A list may be long, so this is no recursion.
    while (!unwalked_.empty()) {
      const Walk walk = unwalked_.back();
      unwalked_.pop_back();
      Mapping* parent = std::get<Mapping*>(walk);
      for_each_pointer(walk, [&](Address holder, const Reach* target) {
        const Pointer value = load_pointer(data_.memory_, parent->staged(holder));
        if (const Mapping* mapping = visit(value, target))
          edges_.push_back({parent, holder, value.address, mapping});
      });
    }
  }

  /// Gives the mapping that a kernel will find behind `pointer`.
  Mapping* visit(Pointer pointer, const Reach* reach) {
    Allocation* allocation = live_allocation(pointer);
    if (allocation == nullptr) return nullptr;
    data_.unpack_if_row(allocation);
    Mapping* mapping = data_.present_.nearest(*allocation, pointer.address);
    if (mapping == nullptr) mapping = &create(*allocation, allocation->base, allocation->extent());
    if (mapping->struct_block == nullptr) {
      use(*mapping, pointer.address, reach);
    } else if (reach != nullptr && completed_.emplace(mapping->struct_block, reach).second) {
      add_pointer_members(*mapping->struct_block, *allocation, pointer.address, *reach);
    }
    return mapping;
  }

  /// Clauses have mapped some members of these structs. The kernel needs the pointers that it follows too.
  void add_pointer_members(const StructBlock& shared, Allocation& allocation, Address pointer,
                           const Reach& reach) {
    const Address low = shared.members.begin()->first, last = shared.members.rbegin()->second - 1;
    const Address end =
        is_flexible(reach) ? shared.high : last + element_around(last, pointer, reach) + step_of(reach);
    std::set<Address> holders;
    for_each_pointer(shared.low, std::min(end, shared.high), low + element_around(low, pointer, reach), reach,
                     [&](Address holder, const Reach* /*target*/) { holders.insert(holder); });
    for (auto next = holders.begin(); next != holders.end();) {
      const Address start = *next;
      Mapping* mapping = data_.present_.find(start, sizeof(Address));
      if (mapping == nullptr) {
        Address stop = start + sizeof(Address);
        while (holders.contains(stop) && data_.present_.find(stop, sizeof(Address)) == nullptr)
          stop += sizeof(Address);
        mapping = &create(allocation, start, stop - start);
      }
      use(*mapping, pointer, &reach);
      next = holders.lower_bound(mapping->end());
    }
  }

  Mapping& create(Allocation& allocation, Address start, std::uint64_t bytes) {
    Mapping& mapping = *created_.emplace_back(&data_.insert(start, bytes, allocation, site_));
    mapping.creator = &region_;
    mapping.is_implicit = true;
    if (!has_other_writers(allocation)) return mapping;
    mapping.twin = data_.memory_.allocate(2 * bytes, 16, Origin::library, &site_);
    if (mapping.twin == nullptr) {
      throw Fault(
          Kind::out_of_memory, site_.where,
          "there is no memory to compare the {} bytes of '{}' after this region; name the part that it "
          "uses in a data clause",
          bytes, site_.name);
    }
    before_host_access(allocation, start, bytes, false);
    std::memcpy(mapping.twin->data(), reinterpret_cast<const void*>(start), bytes);
    return mapping;
  }

  /// Whether another thread, another device or a message may write to the allocation during the region.
  /// Under a monitor they all take turns.
  bool has_other_writers(const Allocation& allocation) {
    const auto is_shared = [&] { return region_.is_in_team || allocation.holds > 1; };
    if (data_.memory_.monitor != nullptr || !is_shared()) return false;
    data_.device_.wait_all();  // What this device has yet to copy back comes before the region.
    return is_shared();
  }

  /// Notes what the kernel does with a mapping. Another variable of the region may have made it.
  void use(Mapping& mapping, Address pointer, const Reach* reach) {
    if (!mapping.is_implicit || mapping.creator != &region_) return;
    if (data_.is_packed(mapping.allocation)) data_.unpack();
    used_.push_back(&mapping);
    mapping.is_written |= reach == nullptr || reach->is_written;
    if (reach == nullptr || reach->links.empty()) return;
    const Walk walk(&mapping, reach, element_around(mapping.host, pointer, *reach));
    if (region_.walks.insert(walk).second) unwalked_.push_back(walk);
  }

  void send() {
    // The program does not know of these copies, so it could not wait for them.
    if (Monitor* monitor = data_.memory_.monitor) monitor->ordered(data_.device_, queue_sync, region_.queue);
    region_.queue = queue_sync;
    if (!created_.empty()) data_.give_blocks(created_, {site_});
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
    shipment.send_lazily(data_.residency_, queue_sync, site_);
  }

  DataManager& data_;
  Region& region_;
  const Site& site_;
  std::vector<Mapping*> created_, used_;
  std::vector<Walk> unwalked_;
  std::vector<Edge> edges_;
  std::set<std::pair<const StructBlock*, const Reach*>> completed_;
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

void DataManager::mark_results(Region& region) {
  for (const Result& result : region.results) std::fill_n(result.slot->data(), result.size, Result::mark);
  region.has_marked_results = true;
}

void DataManager::collect_results(Region& region, bool copies_out) {
  // Nothing can borrow a slot before this returns, and the wait may throw.
  const std::vector<Result> results = std::exchange(region.results, {});
  for (const Result& result : results) device_.give_back_slot(*result.slot);
  if (results.empty() || !copies_out) return;
  region.has_marked_results
      ? device_.wait_for_slots([&] { return std::ranges::all_of(results, &Result::has_arrived); })
      : device_.wait(queue_sync);
  for (const auto& [host, size, slot, future] : results)
    std::memcpy(reinterpret_cast<void*>(host), slot->data(), size);
}

void DataManager::copy_back_implicit(const Region& region) {
  const bool holds_pointers = std::ranges::any_of(
      region.walks, [](const Walk& walk) { return std::get<Mapping*>(walk)->is_written; });
  // A kernel's fault must come now, or it would leave device addresses in host memory.
  if (holds_pointers) device_.wait(queue_sync);

  copy_back_packs(region);
  std::vector<const Mapping*> twinned;
  // Mappings that one variable brought are together.
  for (auto next = region.implicit.begin(); next != region.implicit.end();) {
    const Site& site = *(*next)->site;
    Shipment shipment(Direction::download);
    for (; next != region.implicit.end() && (*next)->site == &site; ++next) {
      Mapping& mapping = **next;
      if (!comes_back(mapping)) continue;
      if (mapping.twin != nullptr) {
        std::memcpy(mapping.twin->data() + mapping.size, mapping.twin->data(), mapping.size);
        twinned.push_back(&mapping);
      }
      if (holds_pointers) {
        // Its pointers are about to be translated on the host.
        const auto walk = region.walks.lower_bound({&mapping, nullptr, INT64_MIN});
        if (!mapping.links.empty() || (walk != region.walks.end() && std::get<Mapping*>(*walk) == &mapping))
          residency_.disown(mapping.block);
        shipment.add_raw(mapping, mapping.host, mapping.size);
      } else {
        shipment.add(mapping, mapping.host, mapping.size);
      }
    }
    shipment.send_lazily(residency_, queue_sync, site);
  }
  if (!holds_pointers && twinned.empty()) return;
  device_.wait(queue_sync);
  if (holds_pointers) restore_pointers(region);
  for (const Mapping* mapping : twinned) store_differences(*mapping);
}

/// The kernel may have changed pointers too, so each that came back is translated rather than put back.
void DataManager::restore_pointers(const Region& region) {
  for (const Mapping* mapping : region.implicit) {
    if (!comes_back(*mapping)) continue;
    for (const auto& [holder, link] : mapping->links) {
      const Address place = mapping->staged(holder);
      if (load_pointer(memory_, place).address == link.device_value) store_address(place, link.host_value);
    }
  }
  for (const Walk& walk : region.walks) {
    const Mapping& mapping = *std::get<Mapping*>(walk);
    if (!comes_back(mapping)) continue;
    for_each_pointer(walk, [&](Address holder, const Reach* /*target*/) {
      const Pointer value = load_pointer(memory_, mapping.staged(holder));
      if (value.address == 0 || allocation_of(value) != nullptr) return;
      const Pointer host = host_pointer(value.address);
      if (host.address == 0) return;
      store_address(mapping.staged(holder), host.address);
      if (host.is_stray()) memory_.note_stray(host);
    });
  }
}

}  // namespace accsh::runtime
