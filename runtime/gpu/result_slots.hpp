// Host memory in which a kernel leaves a scalar result itself, so that it needs no copy either way.
#pragma once

#include <array>
#include <vector>

#include "runtime/gpu/pool.hpp"
#include "runtime/memory.hpp"

namespace accsh::runtime::gpu {

class ResultSlots {
 public:
  ResultSlots(Card& card, Pool& pool) : card_(card), pool_(pool) {}
  ~ResultSlots();
  ResultSlots(const ResultSlots&) = delete;
  ResultSlots& operator=(const ResultSlots&) = delete;

  /// Has room for any scalar. Null if all are in use.
  [[nodiscard]] const Allocation* borrow();
  void give_back(const Allocation& slot) { free_.push_back(&slot); }
  /// As `Device::echo_of`.
  [[nodiscard]] const Allocation* echo_of(const Bounds& slot) const;

 private:
  void open();

  Card& card_;
  Pool& pool_;
  void* memory_ = nullptr;
  std::array<Allocation, 128> slots_, echoes_;
  std::vector<const Allocation*> free_;
};

}  // namespace accsh::runtime::gpu
