#include "runtime/gpu/pool.hpp"

#include <algorithm>
#include <utility>

namespace accsh::runtime::gpu {
namespace {

constexpr std::uint64_t arena_bytes = 2ULL << 20;
constexpr std::uint64_t largest_cut = arena_bytes / 8;
constexpr std::size_t most_retired = 4096;

/// Size classes let extents be reused, but would waste too much of a large one.
std::uint64_t capacity_for(std::uint64_t bytes) {
  if (bytes > 8 * arena_bytes) return align_up(bytes, arena_bytes);
  return align_up(size_class::bytes(size_class::of(bytes)), 256);
}

}  // namespace

Pool::~Pool() {
  const Current current(card_);
  for (const Address address : allocations_) card_.driver.free(address);
}

Extent Pool::take(std::uint64_t bytes) {
  if (bytes > Memory::largest_object) return {};
  const std::uint64_t capacity = capacity_for(bytes);
  if (retired_.size() > most_retired || retired_bytes_ > most_idle_bytes_) streams_.settle_all();
  Extent extent = take_idle(capacity);
  if (extent.address == 0) extent = take_retired(capacity);
  if (extent.address == 0) extent = take_new(capacity);
  if (extent.address != 0) return extent;

  on_shortage();
  streams_.settle_all();
  extent = take_idle(capacity);
  if (extent.address != 0) return extent;
  flush();
  return take_new(capacity);
}

Extent Pool::require(std::uint64_t bytes) {
  const Extent extent = take(bytes);
  if (extent.address == 0) card_.check(cuda::out_of_memory, fmt::format("find {} bytes for a kernel", bytes));
  return extent;
}

cuda::Result Pool::with_room(const std::function<cuda::Result()>& call) {
  const cuda::Result result = call();
  if (result != cuda::out_of_memory) return result;
  on_shortage();
  streams_.settle_all();
  flush();
  return call();
}

void Pool::retire(Extent extent) {
  retired_.push_back(extent);
  retired_bytes_ += extent.bytes;
  if (streams_.is_idle()) recycle();
}

void Pool::recycle() {
  // In reverse, so that a region that runs again gets the addresses that it had.
  for (auto extent = retired_.rbegin(); extent != retired_.rend(); ++extent) {
    idle_[extent->bytes].push_back(extent->address);
    if (extent->bytes > largest_cut) idle_bytes_ += extent->bytes;
  }
  retired_.clear();
  retired_bytes_ = 0;
  if (idle_bytes_ > most_idle_bytes_) flush();
}

Extent Pool::take_idle(std::uint64_t capacity) {
  const auto found = idle_.find(capacity);
  if (found == idle_.end() || found->second.empty()) return {};
  const Address address = found->second.back();
  found->second.pop_back();
  if (capacity > largest_cut) idle_bytes_ -= capacity;
  return {address, capacity};
}

/// Any use of it will come after the synchronous work that may still have it.
Extent Pool::take_retired(std::uint64_t capacity) {
  if (retired_.empty() || streams_.has_async_work()) return {};
  const auto found = std::ranges::find(retired_.rbegin(), retired_.rend(), capacity, &Extent::bytes);
  if (found == retired_.rend()) return {};
  const Extent extent = *found;
  retired_.erase(std::prev(found.base()));
  retired_bytes_ -= capacity;
  return extent;
}

Extent Pool::take_new(std::uint64_t capacity) {
  if (capacity > largest_cut) return {allocate(capacity), capacity};
  if (arena_.bytes < capacity) {
    const Address arena = allocate(arena_bytes);
    if (arena == 0) return {};
    arena_ = {arena, arena_bytes};
  }
  arena_.bytes -= capacity;
  return {std::exchange(arena_.address, arena_.address + capacity), capacity};
}

Address Pool::allocate(std::uint64_t bytes) {
  cuda::DevicePointer address = 0;
  const cuda::Result result = card_.driver.allocate(&address, bytes);
  if (result == cuda::out_of_memory) return 0;
  card_.check(result, "allocate memory");
  try {
    // It may hold the data of the host program, or of another engine.
    card_.check(card_.driver.fill(address, 0, bytes, streams_.setup().use()), "clear memory");
    allocations_.insert(address);
  } catch (...) {
    card_.driver.free(address);
    throw;
  }
  return address;
}

void Pool::flush() {
  const Current current(card_);
  const auto first = idle_.upper_bound(largest_cut);
  for (auto size = first; size != idle_.end(); ++size) {
    for (const Address address : size->second) {
      card_.driver.free(address);
      allocations_.erase(address);
    }
  }
  idle_.erase(first, idle_.end());
  idle_bytes_ = 0;
}

}  // namespace accsh::runtime::gpu
