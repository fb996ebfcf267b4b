#include "runtime/gpu/pins.hpp"

namespace accsh::runtime::gpu {

bool Pins::pin(const Card& card, Pages pages) {
  if (pages.bytes == 0) return false;
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = pinners_.try_emplace(pages.start, nullptr);
  constexpr unsigned flags = cuda::host_portable | cuda::host_mapped;
  if (is_new && card.driver.pin(reinterpret_cast<void*>(pages.start), pages.bytes, flags) == cuda::success) {
    known->second = &card;
  }
  return known->second != nullptr;
}

bool Pins::has(Address start) {
  const std::scoped_lock lock(mutex_);
  const auto known = pinners_.find(start);
  return known != pinners_.end() && known->second != nullptr;
}

int Pins::count_transfer(Address start) {
  const std::scoped_lock lock(mutex_);
  return ++transfers_[start];
}

void Pins::unpin(Address start) {
  const std::scoped_lock lock(mutex_);
  transfers_.erase(start);
  const auto known = pinners_.extract(start);
  if (known.empty() || known.mapped() == nullptr) return;
  const Current current(*known.mapped());
  known.mapped()->driver.unpin(reinterpret_cast<void*>(start));
}

void Pins::unpin_all(const Card& card) {
  const std::scoped_lock lock(mutex_);
  const Current current(card);
  std::erase_if(pinners_, [&](const auto& known) {
    if (known.second == &card) card.driver.unpin(reinterpret_cast<void*>(known.first));
    return known.second == &card;
  });
}

}  // namespace accsh::runtime::gpu
