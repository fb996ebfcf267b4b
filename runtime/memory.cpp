#include "runtime/memory.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <unistd.h>
#include <algorithm>
#include <cstring>

#include "support/diagnostic.hpp"

namespace accsh::runtime {
namespace {

constexpr std::uint64_t page_size = PageTable::page_size;
constexpr std::uint64_t huge_page_size = 2ULL << 20;

/// Runs of slots are cut from arenas of this size.
constexpr std::uint64_t arena_bytes = 4ULL << 20;

/// Freed large blocks keep their pages up to this total, which spares a program that allocates in a loop
/// the page faults.
constexpr std::uint64_t most_idle_bytes = 64ULL << 20;

/// Under a limit, runs may take half as much again, and this for a run of each size class.
constexpr std::uint64_t run_allowance = 16ULL << 20;

constexpr std::size_t foreign_delay = 256;

static_assert(size_class::bytes(size_class::of(65)) == 80 && size_class::bytes(size_class::of(129)) == 160);
static_assert(size_class::of(4 * Memory::largest_object) < size_class::count);

/// How many frees of a size class a slot waits before its reuse, during which a stale pointer is caught.
std::size_t reuse_delay(std::uint8_t index) {
  return std::clamp<std::size_t>((4ULL << 20) / size_class::bytes(index), 4, 4096);
}

/// An address past a run's last slot reads the place of one more record, which must lie in the run too.
std::uint64_t run_bytes(std::uint64_t slot) {
  std::uint64_t bytes = align_up(8 * slot, page_size);
  while (bytes % slot != 0 && bytes % slot < sizeof(Allocation)) bytes += page_size;
  return bytes;
}

/// The system would promise more than it has, and then kill the process for using it.
bool exceeds_system(std::uint64_t bytes) {
  struct sysinfo system{};
  return sysinfo(&system) == 0 &&
         bytes > (std::uint64_t{system.totalram} + system.totalswap) * system.mem_unit;
}

std::string_view describe(Origin origin) {
  switch (origin) {
    case Origin::local: return "a local variable";
    case Origin::global: return "a static variable or a literal";
    case Origin::foreign: return "memory of the host program or of a native library";
    default: return "memory of the library";
  }
}

bool is_resident(Address address) {
  const auto system_page = static_cast<Address>(getpagesize());
  unsigned char state = 1;
  mincore(reinterpret_cast<void*>(address / system_page * system_page), 1, &state);
  return (state & 1) != 0;
}

}  // namespace

/// Its pages lie between two gaps, so that a pointer a little outside still finds it.
struct Memory::LargeBlock : Allocation {
  Address start = 0;
  std::uint64_t charge = 0;  ///< The pages that its object takes.
  bool kept_pages = false;
};

Memory::Memory() = default;

Memory::~Memory() {
  for (const Mapping& mapping : mappings_) munmap(mapping.start, mapping.bytes);
}

void Memory::note_stray(Pointer pointer) {
  Allocation* allocation = allocation_of(pointer);
  if (allocation == nullptr || look_up(pointer.address, allocation->side) == pointer.bounds) return;
  const std::scoped_lock lock(mutex_);
  // A pointer that is not noted has no allocation when it is loaded again, so its use is a fault.
  const Space& own = space(allocation->side);
  if (!allocation->is_live || (own.limit != 0 && own.pages.stray_bytes() > own.limit / 4)) return;
  allocation->has_strays = true;
  space(allocation->side).pages.note_stray(pointer);
}

Allocation* Memory::allocate(std::uint64_t size, std::uint64_t align, Origin origin, const Site* site,
                             Side side) {
  if (size > largest_object || align > largest_object) return nullptr;
  const std::uint8_t index = size_class::for_object(size, align);
  Allocation* made = allocate_in(index, size, align, origin, site, side);
  if (made == nullptr && side == Side::device && watches.make_room())
    made = allocate_in(index, size, align, origin, site, side);
  return made;
}

Allocation* Memory::allocate_pages(std::uint64_t size, const Site* site) {
  if (size > largest_object) return nullptr;
  const auto index = std::max<std::uint8_t>(size_class::for_object(size, 1), size_class::last_small + 1);
  return allocate_in(index, size, 1, Origin::heap, site, Side::host);
}

Allocation* Memory::allocate_in(std::uint8_t index, std::uint64_t size, std::uint64_t align, Origin origin,
                                const Site* site, Side side) {
  const bool is_small = index <= size_class::last_small;
  const std::uint64_t charge = is_small ? size_class::bytes(index) : align_up(size, page_size);
  std::unique_lock lock(mutex_);
  Space& own = space(side);
  if (own.limit != 0 && own.used + charge > own.limit) return nullptr;
  Allocation* allocation = take_freed(side, index, reuse_delay(index));
  try {
    if (allocation == nullptr) allocation = is_small ? take_slot(side, index) : take_block(side, index);
  } catch (const std::bad_alloc&) {
    return nullptr;  // There is no room for its entries in the page table.
  }
  if (allocation == nullptr) return nullptr;

  own.used += charge;
  if (!is_small) static_cast<LargeBlock*>(allocation)->charge = charge;
  const bool needs_clearing = !is_clean(*allocation);
  const Address start =
      is_small ? reinterpret_cast<Address>(allocation + 1) : static_cast<LargeBlock*>(allocation)->start;
  allocation->side = side;
  allocation->size_class = index;
  allocation->begin(align_up(start, std::max<std::uint64_t>(align, 16)), size, origin, site);
  lock.unlock();
  if (needs_clearing) std::memset(allocation->data(), 0, size);
  if (monitor != nullptr) monitor->allocated(*allocation);
  return allocation;
}

std::uint64_t Memory::charge_of(const Allocation& allocation) {
  return owns_pages(allocation) ? static_cast<const LargeBlock&>(allocation).charge
                                : size_class::bytes(allocation.size_class);
}

bool Memory::is_clean(Allocation& allocation) {
  if (allocation.origin == Origin::none) return true;
  return owns_pages(allocation) && !static_cast<LargeBlock&>(allocation).kept_pages;
}

Memory::Bin& Memory::bin(Side side, std::uint8_t index) {
  std::unique_ptr<Bin>& bin = space(side).bins[index];
  if (bin == nullptr) bin = std::make_unique<Bin>();
  return *bin;
}

Allocation* Memory::take_freed(Side side, std::uint8_t index, std::size_t delay) {
  std::deque<Allocation*>& freed = bin(side, index).freed;
  if (freed.size() <= delay) return nullptr;
  Allocation* oldest = freed.front();
  freed.pop_front();
  if (owns_pages(*oldest) && !is_clean(*oldest)) idle_bytes_ -= size_class::bytes(index);
  return oldest;
}

Allocation* Memory::take_slot(Side side, std::uint8_t index) {
  Bin& slots = bin(side, index);
  const std::uint64_t slot = size_class::bytes(index);
  if (slots.end - slots.next < slot) {
    const std::uint64_t bytes = run_bytes(slot);
    Space& own = space(side);
    const auto has_room = [&] {
      return own.limit == 0 || own.run_bytes + bytes <= own.limit + own.limit / 2 + run_allowance;
    };
    if (!has_room() && !slots.freed.empty()) return take_freed(side, index, 0);
    if (!has_room()) trim(side);
    if (!has_room()) return nullptr;
    if (slots.empty_runs.empty()) {
      const Address run = take_run(bytes);
      if (run == 0) return nullptr;
      own.pages.add_pages(run, bytes, reinterpret_cast<const Bounds*>(run), static_cast<std::uint32_t>(slot));
      runs_.emplace(run, Run{run + bytes, slot});
      slots.empty_runs.push_back(run);
    }
    slots.next = slots.empty_runs.back();
    slots.end = slots.next + bytes;
    slots.empty_runs.pop_back();
    own.run_bytes += bytes;
  }
  auto* allocation = new (reinterpret_cast<void*>(slots.next)) Allocation;
  slots.next += slot;
  return allocation;
}

/// Gives the system the pages of each run whose slots are all free.
void Memory::trim(Side side) {
  const auto run_of = [&](const Allocation* slot) {
    return std::prev(runs_.upper_bound(reinterpret_cast<Address>(slot)));
  };
  for (std::uint8_t index = 0; index <= size_class::last_small; ++index) {
    Bin& slots = bin(side, index);
    const std::uint64_t bytes = run_bytes(size_class::bytes(index)), whole = bytes / size_class::bytes(index);
    std::map<Address, std::uint64_t> free_slots;
    for (const Allocation* slot : slots.freed) {
      const Address run = run_of(slot)->first;
      if (!std::prev(arenas_.upper_bound(run))->second) ++free_slots[run];
    }
    std::erase_if(free_slots, [&](const auto& entry) { return entry.second != whole; });
    std::erase_if(slots.freed,
                  [&](const Allocation* slot) { return free_slots.contains(run_of(slot)->first); });
    for (const auto& [run, count] : free_slots) {
      madvise(reinterpret_cast<void*>(run), bytes, MADV_DONTNEED);
      slots.empty_runs.push_back(run);
      space(side).run_bytes -= bytes;
    }
  }
}

Allocation* Memory::take_block(Side side, std::uint8_t index) {
  const std::uint64_t capacity = size_class::bytes(index);
  if (exceeds_system(size_class::bytes(index - 1))) return nullptr;
  const std::uint64_t bytes = align_up(capacity, page_size) + 2 * page_size;
  const Address start = map_pages(bytes);
  if (start == 0) return nullptr;
  if (capacity >= 2 * huge_page_size) madvise(reinterpret_cast<void*>(start), bytes, MADV_HUGEPAGE);

  LargeBlock& block = *blocks_.emplace_back(std::make_unique<LargeBlock>());
  // Arrays that are walked side by side would share cache sets if all began alike.
  block.start = start + page_size - blocks_.size() % 8 * 4096;
  space(side).pages.add_pages(start, bytes, &block, 0);
  return &block;
}

Address Memory::map_pages(std::uint64_t bytes) {
  void* start = mmap(nullptr, bytes + page_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return 0;
  mappings_.push_back({start, bytes + page_size});
  return align_up(reinterpret_cast<Address>(start), page_size);
}

Address Memory::take_run(std::uint64_t bytes) {
  if (runs_end_ - next_run_ < bytes) {
    const Address arena = map_pages(arena_bytes);
    if (arena == 0) return 0;
    // A small script would pay for clearing a huge page; one that fills an arena gains by them.
    if (next_run_ != 0 && space(Side::host).limit == 0)
      madvise(reinterpret_cast<void*>(arena), arena_bytes, MADV_HUGEPAGE);
    arenas_.emplace(arena, false);
    next_run_ = arena;
    runs_end_ = arena + arena_bytes;
  }
  next_run_ += bytes;
  return next_run_ - bytes;
}

Pages Memory::pages_around(const Allocation& allocation) {
  if (owns_pages(allocation)) return {allocation.base, align_up(allocation.extent(), 4096)};
  const std::scoped_lock lock(mutex_);
  auto& [start, may_be_pinned] = *std::prev(arenas_.upper_bound(allocation.base));
  may_be_pinned = true;
  return {start, arena_bytes};
}

bool Memory::charge(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  Space& own = space(Side::host);
  if (own.limit != 0 && own.used + bytes > own.limit) return false;
  own.used += bytes;
  return true;
}

void Memory::refund(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  space(Side::host).used -= bytes;
}

Allocation& Memory::adopt(void* data, std::uint64_t size, bool is_writable, const Site* site) {
  const std::scoped_lock lock(mutex_);
  Allocation* allocation = nullptr;
  if (freed_foreign_.size() > foreign_delay) {
    allocation = freed_foreign_.front();
    freed_foreign_.pop_front();
  } else {
    allocation = &foreign_.emplace_back();
  }
  allocation->begin(reinterpret_cast<Address>(data), size, Origin::foreign, site);
  if (!is_writable) allocation->writable_size = 0;
  space(Side::host).pages.add_foreign(*allocation);
  return *allocation;
}

void Memory::release(Allocation& allocation, const Site* site) {
  if (monitor != nullptr) monitor->released(allocation);
  if (allocation.is_watched) allocation.watch->watcher->unwatch(allocation, true);
  const std::scoped_lock lock(mutex_);
  if (!allocation.is_live) return;
  disturb(allocation);
  if (allocation.is_bundled) allocation.bundle->state = Bundle::State::broken;
  PageTable& pages = space(allocation.side).pages;
  if (allocation.origin == Origin::foreign) pages.remove_foreign(allocation);
  if (allocation.has_strays) pages.forget_strays(allocation);
  allocation.size = allocation.writable_size = 0;
  allocation.freed_at = site;
  allocation.is_live = allocation.has_strays = false;
  if (allocation.holds == 0) recycle(allocation);
}

void Memory::recycle(Allocation& allocation) {
  if (allocation.origin == Origin::foreign) {
    freed_foreign_.push_back(&allocation);
    return;
  }
  space(allocation.side).used -= charge_of(allocation);
  if (owns_pages(allocation)) {
    if (on_recycle_) on_recycle_(allocation);
    auto& block = static_cast<LargeBlock&>(allocation);
    const std::uint64_t capacity = size_class::bytes(block.size_class);
    const std::uint64_t limit = space(allocation.side).limit;
    // To keep them is to clear them later, which an array that only a device has used does not repay.
    block.kept_pages =
        (block.charge < huge_page_size || is_resident(block.start + block.charge / 2)) &&
        idle_bytes_ + capacity <= (limit == 0 ? most_idle_bytes : std::min(most_idle_bytes, limit / 4));
    if (block.kept_pages) {
      idle_bytes_ += capacity;
    } else {
      madvise(reinterpret_cast<void*>(block.start), capacity, MADV_DONTNEED);
    }
  }
  bin(allocation.side, allocation.size_class).freed.push_back(&allocation);
}

Allocation& Memory::heap_allocation(Pointer pointer, const Site& site) const {
  Allocation* allocation = allocation_of(pointer);
  if (allocation == nullptr || allocation->origin == Origin::device) {
    throw Fault(
        Kind::bad_free, site.where,
        "'{}' was given the address {:#x}, which did not come from malloc; device memory is released by "
        "acc_free, and a native library's must be given to accsh_adopt first",
        site.name, pointer.address);
  }
  if (allocation->origin != Origin::heap) {
    throw Fault(Kind::bad_free, site.where, "'{}' was given {}; it takes only what malloc returned",
                site.name, describe(allocation->origin));
  }
  if (!allocation->is_live) {
    Fault fault(Kind::bad_free, site.where, "'{}' was given memory that is already freed; free it only once",
                site.name);
    if (allocation->freed_at != nullptr)
      fault.diagnostic.note(allocation->freed_at->where, "it was freed here");
    throw std::move(fault);
  }
  if (pointer.address != allocation->base) {
    throw Fault(
        Kind::bad_free, site.where,
        "'{}' was given a pointer {} bytes from the start of its allocation; pass what malloc returned",
        site.name, static_cast<std::int64_t>(pointer.address - allocation->base));
  }
  return *allocation;
}

void Memory::free(Pointer pointer, const Site& site) {
  if (pointer.address != 0) release(heap_allocation(pointer, site), &site);
}

void Memory::hold(Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  disturb(allocation);
  ++allocation.holds;
}

void Memory::drop(Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  if (--allocation.holds == 0 && !allocation.is_live) recycle(allocation);
}

void Memory::for_each_record(const std::function<void(Allocation&)>& visit) {
  for (const auto& [start, run] : runs_) {
    for (Address slot = start; run.end - slot >= run.slot; slot += run.slot) {
      auto& record = *reinterpret_cast<Allocation*>(slot);
      if (record.origin == Origin::none) break;
      visit(record);
    }
  }
  for (const std::unique_ptr<LargeBlock>& block : blocks_) visit(*block);
  for (Allocation& record : foreign_) visit(record);
}

void Memory::on_recycle(std::function<void(const Allocation&)> observer) {
  const std::scoped_lock lock(mutex_);
  on_recycle_ = std::move(observer);
}

}  // namespace accsh::runtime
