#include "runtime/fusion/second_buffers.hpp"

#include <unistd.h>
#include <algorithm>

#include "support/fusion.hpp"

namespace accsh::runtime {
namespace {

bool overlaps(const SecondBuffers::Pair& pair, Address start, std::uint64_t bytes) {
  return pair.home >= start ? pair.home - start < bytes : start - pair.home < pair.buffer->size;
}

}  // namespace

Address SecondBuffers::locate(Address home, std::uint64_t bytes) {
  for (const Pair& pair : pairs_) {
    if (pair.home == home && pair.buffer->size == bytes) return pair.present();
  }
  bring_home(home, bytes);
  return home;
}

SecondBuffers::Pair* SecondBuffers::pair_for(Address home, std::uint64_t bytes, const Site& site) {
  for (Pair& pair : pairs_) {
    if (pair.home != home || pair.buffer->size != bytes) continue;
    pair.is_in_use = true;
    return &pair;
  }
  bring_home(home, bytes);
  pairs_.remove_if([&](const Pair& pair) {
    if (!overlaps(pair, home, bytes) && pair.is_in_use) return false;
    device_.release(*pair.buffer);
    return true;
  });
  const DeviceProperties device = device_.properties();
  BlockRequest request{bytes, home};
  const auto unused = static_cast<std::uint64_t>(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (device.free_memory < bytes + device.memory / 8 || (device_.shares_memory() && unused < 4 * bytes) ||
      !device_.allocate({&request, 1}, false, site))
    return nullptr;
  return &pairs_.emplace_back(Pair{home, request.block});
}

void SecondBuffers::bring_home(Address start, std::uint64_t bytes) {
  for (Pair& pair : pairs_) {
    if (!pair.is_away || !overlaps(pair, start, bytes)) continue;
    pair.is_away = false;
    *pair.gain -=
        2 * static_cast<double>(pair.buffer->size) / NominalDevice::of(device_.processor()).bytes_per_second;
    device_.copy(pair.home, pair.buffer->base, pair.buffer->size, queue_);
  }
}

void SecondBuffers::release() {
  for (const Pair& pair : std::exchange(pairs_, {})) device_.release(*pair.buffer);
}

bool SecondBuffers::is_any_away(Address start, std::uint64_t bytes) const {
  return std::ranges::any_of(pairs_,
                             [&](const Pair& pair) { return pair.is_away && overlaps(pair, start, bytes); });
}

std::uint64_t SecondBuffers::bytes() const {
  std::uint64_t total = 0;
  for (const Pair& pair : pairs_) total += pair.buffer->size;
  return total;
}

}  // namespace accsh::runtime
