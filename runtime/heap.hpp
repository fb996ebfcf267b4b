// `malloc` and `free` for one thread, which as a rule take no lock.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/memory.hpp"

namespace accsh::runtime {

/// A thread borrows slots from `Memory` in batches. What it frees goes to its own queue, whichever thread
/// allocated it, and what overflows that goes back.
class Heap {
 public:
  Heap(Memory& memory, Side side) : memory_(memory), side_(side) {}
  ~Heap();
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// As `Memory::allocate`, with the members of its `Request`.
  [[nodiscard, gnu::always_inline]] Allocation* allocate(std::uint64_t size, const Site* site,
                                                         bool needs_zeros, std::uint64_t room = 0) {
    const std::uint64_t wanted = std::max(size, room);
    if (wanted <= largest_in_slot) [[likely]] {
      const std::uint8_t index = size_class::for_object(wanted, 16);
      if (SlotQueue& queue = queues_[index]; queue.has_usable() || refill(index)) [[likely]] {
        Allocation& slot = queue.pop();
        queue.prefetch();
        memory_.begin_in_slot(slot, index, {.size = size, .site = site, .needs_zeros = needs_zeros});
        return &slot;
      }
    }
    return allocate_shared(size, site, needs_zeros, room);
  }

  /// Gives false, and changes nothing, if it takes `Memory::free`: that also finds every mistake.
  [[nodiscard, gnu::always_inline]] bool try_free(Pointer pointer, const Site* site, bool is_only_thread) {
    Allocation* object = heap_object_at(pointer);
    if (object == nullptr || object->side != Side::host || object->size_class > size_class::last_small)
        [[unlikely]]
      return false;
    SlotQueue& queue = queues_[object->size_class];
    if (!(queue.has_room() || make_room(object->size_class)) || !object->claim_if_plain(is_only_thread))
        [[unlikely]]
      return false;
    object->size = object->writable_size = 0;
    object->freed_at = site;
    queue.push(*object);
    return true;
  }

 private:
  static constexpr std::uint64_t largest_in_slot =
      size_class::bytes(size_class::last_small) - sizeof(Allocation) - 1;

  /// What was last seen of a queue, to tell when the program has left its size.
  struct Use {
    std::uint32_t frees = 0;
    bool has_overflowed = false;
  };

  Allocation* allocate_shared(std::uint64_t size, const Site* site, bool needs_zeros, std::uint64_t room);
  bool refill(std::uint8_t index);
  bool make_room(std::uint8_t index);
  void note_growth(std::uint64_t bytes);

  Memory& memory_;
  Side side_;
  SlotQueues queues_;
  std::array<Use, size_class::last_small + 1> uses_{};
  bool has_overflowed_ = false;  ///< Any of them.
  std::uint64_t growth_ = 0;
};

}  // namespace accsh::runtime
