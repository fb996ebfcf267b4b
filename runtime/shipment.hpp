// Gathers the pieces of one transfer, so that a device can move many rows at once.
#pragma once

#include <vector>

#include "runtime/residency.hpp"

namespace accsh::runtime {

class Shipment {
 public:
  explicit Shipment(Direction direction, std::size_t expected_pieces = 0) : direction_(direction) {
    pieces_.reserve(expected_pieces);
  }

  /// Host bytes of a mapping. An attached pointer among them keeps its own value on each side.
  void add(Mapping& mapping, Address start, std::uint64_t bytes);

  /// Host bytes as they are.
  void add_raw(const Mapping& mapping, Address start, std::uint64_t bytes);

  /// The device's value of an attached pointer. It must stay attached until `send`.
  void add_link(const Mapping& mapping, Address holder, Link& link);

  void send(Residency& residency, Queue queue, const Site& site) const;

  /// For the copy of a clause as its mapping begins or ends, which may be saved.
  void send_lazily(Residency& residency, Queue queue, const Site& site) const;

 private:
  Direction direction_;
  std::vector<Piece> pieces_;
};

}  // namespace accsh::runtime
