// The rows of a large array of row pointers, on a device as one thing.
#pragma once

#include <vector>

#include "runtime/device.hpp"
#include "runtime/section.hpp"

namespace accsh::runtime {

struct Region;

/// A mapping and an attachment for each row would cost more than moving it. So rows that arrive together,
/// each a whole allocation's only section, get neither, for as long as every clause names them all in the
/// same words. Any other use first unpacks them into what they stand for.
///
/// The table has an ordinary mapping, which each reference to the pack counts in too.
struct RowPack {
  Address base = 0;
  std::vector<Dimension> dimensions;
  SpanShape shape;  ///< Of a row.
  Mapping* table = nullptr;

  std::vector<Address> pointers;         ///< What the host's table held.
  std::vector<Allocation*> allocations;  ///< Each row's, then the table's: all are `is_packed`.
  std::vector<Piece> rows;

  std::vector<Region*> regions;  ///< The structured references. Each has one claim that names the pack.
  std::uint64_t dynamic = 0;

  [[nodiscard]] std::uint64_t references() const { return regions.size() + dynamic; }
};

}  // namespace accsh::runtime
