#include "runtime/heap.hpp"

#include <new>
#include <utility>

namespace accsh::runtime {
namespace {

/// Of each size class. A loop that allocates and frees walks through all of it, so it should fit in a cache.
constexpr std::uint64_t thread_queue_bytes = 128ULL << 10;

constexpr std::uint64_t growth_between_sweeps = 2ULL << 20;

/// The latest frees of a size class, which wait even when the program has left it.
constexpr std::uint32_t frees_kept = 8;

}  // namespace

Heap::~Heap() {
  for (std::uint8_t index = 0; index <= size_class::last_small; ++index)
    memory_.take_back(queues_[index], index, queues_[index].size());
}

Allocation* Heap::allocate_shared(std::uint64_t size, const Site* site, bool needs_zeros,
                                  std::uint64_t room) {
  note_growth(std::min(size, growth_between_sweeps));
  return memory_.allocate(
      {.size = size, .site = site, .side = side_, .needs_zeros = needs_zeros, .room = room});
}

bool Heap::refill(std::uint8_t index) {
  if (!memory_.lends_slots(side_)) return false;
  SlotQueue& queue = queues_[index];
  try {
    queue.open(index, thread_queue_bytes);
    note_growth(queue.batch() * size_class::bytes(index));
    memory_.lend(queue, index);
  } catch (const std::bad_alloc&) {
    return false;
  }
  return queue.has_usable();
}

bool Heap::make_room(std::uint8_t index) {
  if (!memory_.lends_slots(side_)) return false;
  SlotQueue& queue = queues_[index];
  queue.open(index, thread_queue_bytes);
  if (queue.has_room()) return true;
  memory_.take_back(queue, index, queue.batch());
  uses_[index].has_overflowed = has_overflowed_ = true;
  return true;
}

/// After a structure has been freed in no order, each slot that waits may be all that keeps a run from going
/// back to the system. So a queue is emptied once the program allocates on without freeing to it.
void Heap::note_growth(std::uint64_t bytes) {
  if (!has_overflowed_) return;
  growth_ += bytes;
  if (growth_ < growth_between_sweeps) return;
  growth_ = 0;
  has_overflowed_ = false;
  for (std::uint8_t index = 0; index <= size_class::last_small; ++index) {
    SlotQueue& queue = queues_[index];
    Use& use = uses_[index];
    if (std::exchange(use.frees, queue.frees()) == queue.frees() && std::exchange(use.has_overflowed, false))
      memory_.take_back(queue, index, queue.size() - std::min(queue.size(), frees_kept));
    has_overflowed_ = has_overflowed_ || use.has_overflowed;
  }
}

}  // namespace accsh::runtime
