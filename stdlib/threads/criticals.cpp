#include "stdlib/threads/criticals.hpp"

#include "stdlib/threads/threads.hpp"

namespace accsh::stdlib {

void Criticals::enter(const runtime::Call& call, std::int64_t name) {
  std::unique_lock lock(mutex_);
  Section& section = sections_[name];
  const auto is_held = [&] {
    const std::scoped_lock again(mutex_);
    return section.holder != nullptr;
  };
  while (section.holder != nullptr && section.holder != call.thread) {
    lock.unlock();
    threads_.wait(call, reinterpret_cast<std::uint64_t>(&section), is_held);
    lock.lock();
  }
  section.holder = call.thread;
  ++section.depth;
}

void Criticals::leave(const runtime::Call& call, std::int64_t name) {
  std::unique_lock lock(mutex_);
  Section& section = sections_[name];
  if (section.holder != call.thread || --section.depth != 0) return;
  section.holder = nullptr;
  lock.unlock();
  threads_.wake(reinterpret_cast<std::uint64_t>(&section), false);
}

void Criticals::open_all() {
  const std::scoped_lock lock(mutex_);
  for (auto& [name, section] : sections_) section = {};
}

}  // namespace accsh::stdlib
