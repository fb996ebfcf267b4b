#include "runtime/gpu/result_slots.hpp"

#include <utility>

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

const Allocation* ResultSlots::echo_of(const Bounds& slot) const {
  const std::uint64_t index = (slot.base - reinterpret_cast<Address>(memory_)) / sizeof(Value);
  return index < slots_.size() && &slots_[index] == &slot ? &echoes_[index] : nullptr;
}

void ResultSlots::open() {
  const Current current(card_);
  const Address echoes = pool_.require(echoes_.size() * sizeof(Value)).address;
  card_.check(card_.driver.allocate_host(&memory_, slots_.size() * sizeof(Value), cuda::host_mapped),
              "get pinned host memory");
  for (const auto& [all, start] :
       {std::pair(&slots_, reinterpret_cast<Address>(memory_)), std::pair(&echoes_, echoes)}) {
    for (Address next = start; Allocation& each : *all) {
      each.begin(std::exchange(next, next + sizeof(Value)), sizeof(Value), Origin::device, nullptr);
      each.side = Side::device;
    }
  }
  for (const Allocation& slot : slots_) free_.push_back(&slot);
}

}  // namespace accsh::runtime::gpu
