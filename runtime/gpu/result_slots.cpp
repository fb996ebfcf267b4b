#include "runtime/gpu/result_slots.hpp"

namespace accsh::runtime::gpu {

ResultSlots::~ResultSlots() {
  const Current current(card_);
  if (memory_ != nullptr) card_.driver.free_host(memory_);
}

const Allocation* ResultSlots::borrow() {
  if (memory_ == nullptr) open();
  if (free_.empty()) return nullptr;
  const Allocation* slot = free_.back();
  free_.pop_back();
  return slot;
}

void ResultSlots::open() {
  const Current current(card_);
  card_.check(card_.driver.allocate_host(&memory_, slots_.size() * sizeof(Value), cuda::host_mapped),
              "get pinned host memory");
  for (Allocation& slot : slots_) {
    slot.begin(reinterpret_cast<Address>(memory_) + free_.size() * sizeof(Value), sizeof(Value),
               Origin::device, nullptr);
    slot.side = Side::device;
    free_.push_back(&slot);
  }
}

}  // namespace accsh::runtime::gpu
