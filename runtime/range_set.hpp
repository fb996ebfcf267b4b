// Sets of addresses, as sorted ranges.
#pragma once

#include <algorithm>
#include <vector>

#include "runtime/value.hpp"

namespace accsh::runtime {

/// From `low` up to, but not including, `high`.
struct AddressRange {
  Address low = 0, high = 0;

  [[nodiscard]] bool is_empty() const { return low >= high; }
  [[nodiscard]] std::uint64_t bytes() const { return is_empty() ? 0 : high - low; }
  [[nodiscard]] bool contains(AddressRange other) const { return low <= other.low && other.high <= high; }
  AddressRange operator&(AddressRange other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
  /// The smallest range that holds both.
  AddressRange operator|(AddressRange other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

constexpr AddressRange all_addresses{0, UINT64_MAX};

/// For a few ranges. No two of them touch.
class RangeSet {
 public:
  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] std::size_t size() const { return ranges_.size(); }
  [[nodiscard]] auto begin() const { return ranges_.begin(); }
  [[nodiscard]] auto end() const { return ranges_.end(); }

  /// How much of `range` is in the set.
  [[nodiscard]] std::uint64_t bytes_in(AddressRange range) const;
  [[nodiscard]] bool overlaps(AddressRange range) const { return bytes_in(range) != 0; }
  [[nodiscard]] bool covers(AddressRange range) const { return bytes_in(range) == range.bytes(); }

  /// The parts of `range` that are in the set, and those that are not.
  [[nodiscard]] RangeSet within(AddressRange range) const;
  [[nodiscard]] RangeSet gaps_in(AddressRange range) const;

  void add(AddressRange range);
  void remove(AddressRange range);
  void clear() { ranges_.clear(); }

 private:
  std::vector<AddressRange> ranges_;
};

}  // namespace accsh::runtime
