#include "runtime/pages.hpp"

#include <sys/mman.h>

#include "runtime/allocation.hpp"

namespace accsh::runtime {
namespace {

void unmap_pages(Pages pages) {
  if (pages.bytes != 0) munmap(reinterpret_cast<void*>(pages.start), pages.bytes);
}

}  // namespace

void Pages::give_back() const {
  if (bytes != 0) madvise(reinterpret_cast<void*>(start), bytes, MADV_DONTNEED);
}

void Pages::prefer_huge() const { madvise(reinterpret_cast<void*>(start), bytes, MADV_HUGEPAGE); }

AddressSpace::~AddressSpace() {
  for (const Pages& pages : mapped_) unmap_pages(pages);
}

Address AddressSpace::map(std::uint64_t bytes, std::uint64_t align) {
  Pages& kept = mapped_.emplace_back();
  void* place = mmap(nullptr, bytes + align, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (place == MAP_FAILED) {
    mapped_.pop_back();
    return 0;
  }
  // The system maps downwards, and allows a process only so many mappings that do not touch. So the spare
  // bytes at the top stay, and the next mapping begins aligned.
  const auto low = reinterpret_cast<Address>(place);
  const Address start = (low + align) & ~(align - 1);
  unmap_pages({low, start - low});
  kept = {start, low + bytes + align - start};
  return start;
}

}  // namespace accsh::runtime
