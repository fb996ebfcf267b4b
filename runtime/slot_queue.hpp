// The quarantine of freed slots, which is also the store that new objects come from.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/allocation.hpp"

namespace accsh::runtime {

/// Free slots of one size class, in a ring: first those that may be used, then those that wait. A slot waits
/// for a fixed number of later frees, during which a stale pointer to it is caught.
class SlotQueue {
 public:
  static constexpr std::uint32_t largest_batch = 64;

  /// Until then it has neither slots nor room. It will hold about `bytes` of them.
  void open(std::uint8_t index, std::uint64_t bytes) {
    if (ring_ != nullptr) return;
    const auto capacity = static_cast<std::uint32_t>(
        std::bit_floor(std::clamp<std::uint64_t>(bytes / size_class::bytes(index), 16, 4096)));
    ring_ = std::make_unique_for_overwrite<Allocation*[]>(capacity);
    capacity_ = capacity;
    delay_ = capacity - 2 * batch();
  }

  /// How many slots come or go at a time.
  [[nodiscard]] std::uint32_t batch() const { return std::clamp(capacity_ / 16, 2U, largest_batch); }
  [[nodiscard]] std::uint32_t size() const { return tail_ - head_; }
  [[nodiscard]] bool has_room() const { return size() < capacity_; }
  [[nodiscard]] bool has_usable() const { return head_ != first_waiting_; }

  /// Changes with every free.
  [[nodiscard]] std::uint32_t frees() const { return tail_; }

  /// Only if it `has_usable`.
  Allocation& pop() { return *at(head_++); }

  /// The slots that are next have waited so long that they have left the nearest cache.
  void prefetch() {
    if (size() < 2) return;
    __builtin_prefetch(at(head_ + 1), 1);
    __builtin_prefetch(at(head_ + 1) + 1, 1);
  }

  /// Only if it `has_room`.
  void push(Allocation& freed) {
    at(tail_++) = &freed;
    if (tail_ - first_waiting_ > delay_) ++first_waiting_;
  }

  /// Adds a batch of slots that need not wait, when it has no others.
  void supply(std::span<Allocation* const> slots) {
    head_ -= static_cast<std::uint32_t>(slots.size());
    for (std::uint32_t number = 0; number < slots.size(); ++number) at(head_ + number) = slots[number];
  }

  /// Takes the oldest slot, even if it waits. Only if it has one.
  Allocation& evict() {
    if (!has_usable()) ++first_waiting_;
    return pop();
  }

 private:
  Allocation*& at(std::uint32_t position) { return ring_[position & (capacity_ - 1)]; }

  std::unique_ptr<Allocation*[]> ring_;
  std::uint32_t capacity_ = 0, delay_ = 0;
  std::uint32_t head_ = 0, first_waiting_ = 0, tail_ = 0;
};

using SlotQueues = std::array<SlotQueue, size_class::last_small + 1>;

}  // namespace accsh::runtime
