// Which host memory has a copy on a device, and where.
#pragma once

#include <cstdint>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "runtime/memory.hpp"

namespace accsh::runtime {

struct Region;

/// A pointer in a mapping whose device copy holds a device address. Transfers leave it so.
struct Link {
  Address host_value = 0;
  Address device_value = 0;
  std::uint32_t count = 0;  ///< OpenACC's attachment counter.
  bool is_unsent = false;
};

/// A kernel has one address for a struct, so members that are mapped one by one must keep their distances.
/// They lie in one block, which has room for the whole struct, and whose bounds span those that are present.
struct StructBlock {
  Address low = 0, high = 0;  ///< The host addresses that it has room for,
  Address device = 0;         ///< and the counterpart of the first.
  Allocation* block = nullptr;
  std::map<Address, Address> members;  ///< The start and the end of each mapping in it.
  bool is_fresh = true;                ///< None has left it, so the rest is still zero.
};

/// Contiguous bytes of one host allocation, and their copy.
struct Mapping {
  Address host = 0;
  std::uint64_t size = 0;
  Allocation* allocation = nullptr;  ///< Held, so no other object takes these addresses if it is freed.
  Address device = 0;
  Allocation* block = nullptr;
  StructBlock* struct_block = nullptr;  ///< Set if it may share its block with other members.
  const Site* site = nullptr;           ///< The clause that made it.

  /// Of an implicit mapping of memory that others may write meanwhile. Transfers use the first half of this
  /// in place of the host's bytes. The second keeps what was sent, so that only the differences go back.
  Allocation* twin = nullptr;

  std::uint64_t structured = 0;  ///< OpenACC's two reference counters.
  std::uint64_t dynamic = 0;
  std::map<Address, Link> links;  ///< By the host address of the pointer.

  const Region* creator = nullptr;  ///< The open region that made it, all of whose clauses count as one.
  bool is_filled = false;           ///< A clause of the creator has copied all of it in.
  bool is_implicit = false;
  bool is_written = false;     ///< If implicit: it is to be copied back.
  bool is_borrowed = false;    ///< Made by `acc_map_data`: the block is the program's.
  bool is_remembered = false;  ///< See `KnownRows`.
  bool is_leaving = false;

  [[nodiscard]] Address end() const { return host + size; }
  [[nodiscard]] bool is_referenced() const { return structured != 0 || dynamic != 0 || is_borrowed; }
  [[nodiscard]] bool contains(Address start, std::uint64_t bytes) const {
    return start - host <= size && bytes <= size - (start - host);
  }

  /// Where transfers read and write a host address of the mapping.
  [[nodiscard]] Address staged(Address address) const {
    return twin != nullptr ? twin->base + (address - host) : address;
  }

  /// Makes a block of the same size its copy.
  void take(Allocation& own);

  /// The device's counterpart of a host address, which need not lie in the mapping.
  [[nodiscard]] Pointer on_device(Address address) const { return {device + (address - host), block}; }
};

/// Mappings never overlap, and never move.
class PresentTable {
 public:
  [[nodiscard]] bool empty() const { return mappings_.empty(); }

  /// The first mapping that overlaps the range, which is not empty; null if none does.
  [[nodiscard]] Mapping* find(Address start, std::uint64_t bytes) const;

  /// The mapping of `allocation` that holds `address`, or else is nearest to it; null if it has none.
  [[nodiscard]] Mapping* nearest(const Allocation& allocation, Address address) const;

  /// How many mappings begin in the allocation.
  [[nodiscard]] std::size_t count(const Allocation& allocation) const;

  /// The mapping in `block` that holds a device address, or else any in it; null if it has none.
  [[nodiscard]] Mapping* in_block(const Allocation& block, Address device_address);

  [[nodiscard]] auto all() { return std::views::values(mappings_); }

  Mapping& insert(Address host, std::uint64_t size, Allocation& allocation, const Site& site);
  void erase(const Mapping& mapping);

 private:
  /// Finding a mapping gives the right to change it, but not the table.
  mutable std::map<Address, Mapping> mappings_;
  mutable std::map<Address, Mapping>::iterator recent_ = mappings_.end();  ///< Rows come one after another.
  std::vector<std::pair<const Allocation*, Mapping*>> by_block_;           ///< Sorted. Made when needed.
};

}  // namespace accsh::runtime
