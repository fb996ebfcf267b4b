#include "runtime/shipment.hpp"

namespace accsh::runtime {

void Shipment::add(Mapping& mapping, Address start, std::uint64_t bytes) {
  const Address end = start + bytes;
  auto link = mapping.links.upper_bound(start - sizeof(Address));
  for (; link != mapping.links.end() && link->first < end; ++link) {
    const Address holder = link->first;
    if (holder > start) add_raw(mapping, start, holder - start);
    if (direction_ == Direction::upload) add_link(mapping, holder, link->second);
    start = holder + sizeof(Address);
  }
  if (start < end) add_raw(mapping, start, end - start);
}

void Shipment::add_raw(const Mapping& mapping, Address start, std::uint64_t bytes) {
  // A kernel has no right to change a constant, so there is nothing to bring back.
  if (direction_ == Direction::download && mapping.allocation->is_read_only()) return;
  const Piece piece{mapping.staged(start), mapping.on_device(start).address, bytes,
                    mapping.twin != nullptr ? mapping.twin : mapping.allocation, mapping.block};
  if (!pieces_.empty()) {
    Piece& last = pieces_.back();
    if (last.owner == piece.owner && last.block == piece.block && last.host + last.size == piece.host &&
        last.device + last.size == piece.device) {
      last.size += bytes;
      return;
    }
  }
  pieces_.push_back(piece);
}

void Shipment::add_link(const Mapping& mapping, Address holder, Link& link) {
  link.is_unsent = false;
  pieces_.push_back({reinterpret_cast<Address>(&link.device_value), mapping.on_device(holder).address,
                     sizeof(Address), nullptr, mapping.block});
}

void Shipment::send(Residency& residency, Queue queue, const Site& site) const {
  residency.transfer(direction_, pieces_, queue, site);
}

void Shipment::send_lazily(Residency& residency, Queue queue, const Site& site) const {
  residency.transfer_lazily(direction_, pieces_, queue, site);
}

}  // namespace accsh::runtime
