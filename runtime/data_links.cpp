// The data manager's attach and detach actions (OpenACC 2.7.2).

#include "runtime/data_manager.hpp"
#include "runtime/faults.hpp"
#include "runtime/shipment.hpp"

namespace accsh::runtime {

/// The `attach` clause. An empty span where the pointer points stands for its target.
void DataManager::map_pointer(const Thread& thread, Claim& claim, Queue queue) {
  const Section& section = claim.section;
  if (section.base.address == 0) return;
  checked_range(thread, *section.site, section.base, sizeof(Address), false);
  if (is_shared_) return;
  const Pointer target = load_pointer(memory_, section.base.address);
  unpack_if_part(section.base.address);
  unpack_if_row(allocation_of(target));
  claim.layout.shapes.emplace_back();
  claim.layout.spans.push_back({.start = target.address,
                                .allocation = allocation_of(target),
                                .origin = target.address,
                                .holder = section.base.address});
  fill(claim, nullptr, queue);
}

/// For `copy(s.values[0:n], s)`, where a pointer's target comes before what holds it.
void DataManager::attach_late(Region& region) {
  for (Claim& claim : region.claims) {
    if (claim.layout.spans.empty() || claim.layout.spans.front().is_attached) continue;
    Span& span = claim.layout.spans.front();
    Shipment shipment(Direction::upload);
    attach(span);
    add_unsent_link(span, shipment);
    shipment.send_lazily(residency_, region.queue, *claim.section.site);
  }
}

Mapping* DataManager::holder_of(Address holder) const {
  Mapping* parent = holder == 0 ? nullptr : present_.find(holder, sizeof(Address));
  return parent != nullptr && parent->contains(holder, sizeof(Address)) ? parent : nullptr;
}

void DataManager::attach(Mapping& parent, Address holder, Address host_value, const Mapping& target) {
  const Pointer device_value = target.on_device(host_value);
  Link& link = parent.links.try_emplace(parent.links.end(), holder)->second;
  // The target may have been mapped anew at the same place.
  device_.note_pointer(device_value);
  if (link.count != 0 && link.device_value == device_value.address) {
    ++link.count;
    return;
  }
  if (parent.is_remembered) known_rows_.clear();
  link = {.host_value = host_value, .device_value = device_value.address, .count = 1, .is_unsent = true};
}

void DataManager::attach(Span& span) {
  span.parent = holder_of(span.holder);
  if (span.parent == nullptr || span.allocation == nullptr) return;
  const Mapping* target = span.size == 0 ? present_.nearest(*span.allocation, span.start) : span.mapping;
  if (target == nullptr) return;
  attach(*span.parent, span.holder, span.origin, *target);
  span.is_attached = true;
}

void DataManager::add_unsent_link(const Span& span, Shipment& shipment) {
  if (!span.is_attached) return;
  Link& link = span.parent->links.at(span.holder);
  if (link.is_unsent) shipment.add_link(*span.parent, span.holder, link);
}

void DataManager::detach(Address holder, bool finalize, Shipment& shipment) {
  Mapping* parent = holder_of(holder);
  if (parent == nullptr || parent->is_leaving) return;
  const auto link = parent->links.find(holder);
  if (link == parent->links.end() || (--link->second.count != 0 && !finalize)) return;
  parent->links.erase(link);
  if (parent->is_remembered) known_rows_.clear();
  if (parent->allocation->is_live) shipment.add_raw(*parent, holder, sizeof(Address));
}

}  // namespace accsh::runtime
