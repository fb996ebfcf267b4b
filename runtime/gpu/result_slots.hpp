// Host memory in which a kernel leaves a scalar result itself, so that it needs no copy either way.
#pragma once

#include <array>
#include <vector>

#include "runtime/gpu/card.hpp"
#include "runtime/memory.hpp"

namespace accsh::runtime::gpu {

class ResultSlots {
 public:
  explicit ResultSlots(Card& card) : card_(card) {}
  ~ResultSlots();
  ResultSlots(const ResultSlots&) = delete;
  ResultSlots& operator=(const ResultSlots&) = delete;

  /// Has room for any scalar. Null if all are in use.
  [[nodiscard]] const Allocation* borrow();
  void give_back(const Allocation& slot) { free_.push_back(&slot); }

 private:
  void open();

  Card& card_;
  void* memory_ = nullptr;
  std::array<Allocation, 64> slots_;
  std::vector<const Allocation*> free_;
};

}  // namespace accsh::runtime::gpu
