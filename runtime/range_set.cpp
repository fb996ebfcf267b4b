#include "runtime/range_set.hpp"

namespace accsh::runtime {

std::uint64_t RangeSet::bytes_in(AddressRange range) const {
  std::uint64_t bytes = 0;
  auto next = std::ranges::upper_bound(ranges_, range.low, {}, &AddressRange::high);
  for (; next != ranges_.end() && next->low < range.high; ++next) bytes += (*next & range).bytes();
  return bytes;
}

RangeSet RangeSet::within(AddressRange range) const {
  RangeSet parts;
  for (const AddressRange own : ranges_) parts.add(own & range);
  return parts;
}

RangeSet RangeSet::gaps_in(AddressRange range) const {
  RangeSet gaps;
  for (const AddressRange own : ranges_) {
    gaps.add(range & AddressRange{0, own.low});
    range.low = std::max(range.low, own.high);
  }
  gaps.add(range);
  return gaps;
}

void RangeSet::add(AddressRange range) {
  if (range.is_empty()) return;
  const auto first = std::ranges::lower_bound(ranges_, range.low, {}, &AddressRange::high);
  const auto end = std::ranges::upper_bound(ranges_, range.high, {}, &AddressRange::low);
  if (first != end) range = range | *first | *std::prev(end);
  ranges_.insert(ranges_.erase(first, end), range);
}

void RangeSet::remove(AddressRange range) {
  if (range.is_empty()) return;
  const auto first = std::ranges::upper_bound(ranges_, range.low, {}, &AddressRange::high);
  const auto end = std::ranges::lower_bound(ranges_, range.high, {}, &AddressRange::low);
  if (first == end) return;
  const AddressRange below{first->low, range.low}, above{range.high, std::prev(end)->high};
  auto place = ranges_.erase(first, end);
  if (!above.is_empty()) place = ranges_.insert(place, above);
  if (!below.is_empty()) ranges_.insert(place, below);
}

}  // namespace accsh::runtime
