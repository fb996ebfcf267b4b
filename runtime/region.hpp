// What an open data or compute region has done, so that its end can undo it.
#pragma once

#include <mutex>
#include <set>
#include <tuple>
#include <vector>

#include "runtime/device.hpp"
#include "runtime/section.hpp"

namespace accsh::runtime {

struct RowPack;
struct Unit;

/// One variable of a clause, and the mappings that it refers to.
struct Claim {
  Section section;
  Layout layout;
  bool skips_rows = false;  ///< Its rows were known to be present, so it has not counted them yet.
  RowPack* pack = nullptr;  ///< If it is set, the layout has only the table.
  bool is_dynamic =
      false;  ///< See `DataManager::merge_counters`. Until the region ends, no span has a mapping.
};

/// Elements of a mapping whose pointers were followed: their type, and the offset of the first, which may
/// begin before the mapping.
using Walk = std::tuple<Mapping*, const Reach*, std::int64_t>;

/// A scalar that a kernel works on in a slot of the device's.
struct Result {
  Address host;
  std::uint64_t size;
  const Allocation* slot;
  std::int64_t future = -1;  ///< The place that it is promised to: see support/futures.hpp.

  static constexpr std::byte mark{0xA7};

  /// It may be stored in parts. One that has the mark among its own bytes is had when its kernel ends.
  [[nodiscard]] bool has_arrived() const {
    const volatile std::byte* bytes = slot->data();
    for (std::uint64_t place = 0; place < size; ++place) {
      if (bytes[place] == mark) return false;
    }
    return true;
  }
};

struct Region {
  Unit* unit = nullptr;           ///< The device that it was opened on, or the host.
  bool is_on = true;              ///< Otherwise its clauses do nothing.
  bool has_only_kernels = false;  ///< Between its clauses and its end, only kernels run.
  bool is_in_team = false;        ///< Other threads of the script run meanwhile.
  Queue queue = queue_sync;
  std::unique_lock<std::recursive_mutex> reservation;  ///< See `Offload::reserve_region_unit`.

  std::vector<Claim> claims;
  std::vector<std::pair<Address, Address>> hulls;  ///< Ranges that its clauses map as one, being neighbours.
  std::vector<Mapping*> shared;  ///< Found present by clauses that could have nothing more to do.
  std::vector<Mapping*> implicit;
  std::set<Walk> walks;
  std::vector<Allocation*> snapshots;
  std::vector<Result> results;
  bool has_marked_results = false;  ///< See `DataManager::mark_results`.
};

}  // namespace accsh::runtime
