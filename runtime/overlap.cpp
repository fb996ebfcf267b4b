#include "runtime/overlap.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/section.hpp"

namespace accsh::runtime {
namespace {

constexpr std::size_t most_remembered = 16;

struct Interval {
  Address low, high;
  bool is_written;
};

/// What lies outside the allocation is left out, as touching it is a fault.
void add_interval(std::vector<Interval>& intervals, Pointer pointer, const Footprint& footprint) {
  const Bounds& bounds = *pointer.bounds;
  const auto clamped = [&](std::int64_t offset) {
    const auto start = static_cast<std::int64_t>(pointer.address - bounds.base);
    std::int64_t place = 0;
    if (__builtin_add_overflow(start, offset, &place)) place = offset;
    return bounds.base + std::clamp<std::int64_t>(place, 0, static_cast<std::int64_t>(extent_of(bounds)));
  };
  const Interval interval{clamped(footprint.low), clamped(footprint.high), footprint.is_written};
  if (interval.low < interval.high) intervals.push_back(interval);
}

bool sweep(const Memory& memory, std::span<const Footprint> footprints) {
  std::vector<Interval> intervals;
  for (const Footprint& footprint : footprints) {
    if (footprint.rows < 0) add_interval(intervals, footprint.pointer, footprint);
    for (std::int64_t row = 0; row < footprint.rows; ++row) {
      add_interval(intervals, load_pointer(memory, footprint.pointer.address + row * sizeof(Address)),
                   footprint);
    }
  }
  std::ranges::sort(intervals, {}, &Interval::low);
  Address used_end = 0, written_end = 0;
  for (const Interval& interval : intervals) {
    if (interval.low < (interval.is_written ? used_end : written_end)) return false;
    used_end = std::max(used_end, interval.high);
    if (interval.is_written) written_end = interval.high;
  }
  return true;
}

}  // namespace

bool OverlapTests::are_apart(const Memory& memory, std::span<const Footprint> footprints) {
  if (std::ranges::all_of(footprints, [](const Footprint& footprint) { return footprint.rows <= 0; })) {
    return sweep(memory, footprints);
  }
  std::vector<std::uint64_t> key;
  for (const auto& [pointer, rows, low, high, is_written] : footprints) {
    key.insert(key.end(), {pointer.address, static_cast<std::uint64_t>(rows), static_cast<std::uint64_t>(low),
                           static_cast<std::uint64_t>(high), is_written ? 1U : 0U});
    if (rows <= 0) continue;
    const auto count = static_cast<std::uint64_t>(rows);
    if (count > Memory::largest_object || !pointer.allows(count * sizeof(Address), false)) return false;
    key.resize(key.size() + count);
    std::memcpy(&key[key.size() - count], reinterpret_cast<const void*>(pointer.address),
                count * sizeof(Address));
  }
  if (std::ranges::find(passed_, key) != passed_.end()) return true;
  if (!sweep(memory, footprints)) return false;
  if (passed_.size() == most_remembered) passed_.erase(passed_.begin());
  passed_.push_back(std::move(key));
  return true;
}

}  // namespace accsh::runtime
