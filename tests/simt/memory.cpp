#include "tests/simt/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace accsh::simt {

void* map_pages(std::size_t bytes) {
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

std::uint64_t DeviceMemory::allocate(std::uint64_t bytes) {
  constexpr std::uint64_t most_garbage = 2 << 20;  // Filling all of a large pool would slow each test.
  void* pages = bytes <= available() ? map_pages(bytes) : nullptr;
  if (pages == nullptr) return 0;
  std::memset(pages, garbage, std::min(bytes, most_garbage));
  const auto address = reinterpret_cast<std::uint64_t>(pages);
  sizes_[address] = bytes;
  used_ += bytes;
  return address;
}

bool DeviceMemory::free(std::uint64_t address) {
  const auto found = sizes_.find(address);
  if (found == sizes_.end()) return false;
  munmap(reinterpret_cast<void*>(address), found->second);
  used_ -= found->second;
  sizes_.erase(found);
  last_found_ = {};
  return true;
}

bool DeviceMemory::holds(std::uint64_t address, std::uint64_t bytes) {
  if (last_found_.holds(address, bytes)) return true;
  auto found = sizes_.upper_bound(address);
  if (found == sizes_.begin()) return false;
  --found;
  last_found_ = {found->first, found->second};
  return last_found_.holds(address, bytes);
}

}  // namespace accsh::simt
