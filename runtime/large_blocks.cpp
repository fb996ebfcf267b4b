#include "runtime/large_blocks.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>

namespace accsh::runtime {
namespace {

/// How many frees of its size class a block waits before its reuse, during which a stale pointer is caught.
std::size_t reuse_delay(std::uint8_t index) {
  return std::max<std::size_t>((4ULL << 20) / size_class::bytes(index), 4);
}

/// The system would promise more than it has, and then kill the process for using it.
bool exceeds_system(std::uint64_t bytes) {
  struct sysinfo system{};
  return sysinfo(&system) == 0 &&
         bytes > (std::uint64_t{system.totalram} + system.totalswap) * system.mem_unit;
}

bool is_resident(Address address) {
  const auto system_page = static_cast<Address>(getpagesize());
  unsigned char state = 1;
  mincore(reinterpret_cast<void*>(address / system_page * system_page), 1, &state);
  return (state & 1) != 0;
}

void give_back(LargeBlock& block) {
  Pages{block.start, size_class::bytes(block.size_class)}.give_back();
  block.kept_bytes = 0;
}

}  // namespace

LargeBlock* LargeBlocks::take_freed(std::uint8_t index) {
  std::deque<LargeBlock*>& freed = freed_[index];
  if (freed.size() <= reuse_delay(index)) return nullptr;
  LargeBlock* oldest = freed.front();
  freed.pop_front();
  if (oldest->kept_bytes != 0) end_idling(*oldest);
  return oldest;
}

LargeBlock* LargeBlocks::add(std::uint8_t index) {
  constexpr std::uint64_t page_size = PageTable::page_size;
  const std::uint64_t capacity = size_class::bytes(index);
  if (exceeds_system(size_class::bytes(index - 1))) return nullptr;
  const std::uint64_t bytes = align_up(capacity, page_size) + 2 * page_size;
  const Pages pages{addresses_.map(bytes, page_size), bytes};
  if (pages.start == 0) return nullptr;
  if (capacity >= 2 * huge_page_size) pages.prefer_huge();

  LargeBlock& block = blocks_.emplace_back();
  // Arrays that are walked side by side would share cache sets if all began alike.
  block.start = pages.start + page_size - blocks_.size() % 8 * 4096;
  table_.add_pages(pages.start, bytes, &block, 0);
  return &block;
}

void LargeBlocks::put(LargeBlock& block, std::uint64_t most_idle) {
  const std::uint64_t bytes = std::max({block.kept_bytes, block.charge, PageTable::page_size});
  // To keep them may be to clear them later, which an array that only a device has used does not repay.
  const auto was_used = [&] {
    return block.kept_bytes != 0 || bytes < huge_page_size || is_resident(block.start + bytes / 2);
  };
  if (idle_bytes_ + bytes <= most_idle && was_used()) {
    idle_.push_back(&block);
    block.kept_bytes = bytes;
    idle_bytes_ += bytes;
  } else {
    give_back(block);
  }
  block.may_be_pinned = false;
  freed_[block.size_class].push_back(&block);
}

void LargeBlocks::trim(std::uint64_t bytes) {
  for (const std::uint64_t before = idle_bytes_; !idle_.empty() && before - idle_bytes_ < bytes;) {
    LargeBlock& oldest = *idle_.front();
    end_idling(oldest);
    give_back(oldest);
  }
}

void LargeBlocks::end_idling(LargeBlock& block) {
  idle_.erase(std::ranges::find(idle_, &block));
  idle_bytes_ -= block.kept_bytes;
}

void LargeBlocks::for_each_record(const std::function<void(Allocation&)>& visit) {
  for (LargeBlock& block : blocks_) visit(block);
}

}  // namespace accsh::runtime
