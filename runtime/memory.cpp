#include "runtime/memory.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "support/diagnostic.hpp"

namespace accsh::runtime {
namespace {

/// Freed large blocks keep their pages up to this total.
constexpr std::uint64_t most_idle_bytes = 64ULL << 20;

/// Once more than this is idle, each `growth_step` of new pages is paid for with as many old ones.
constexpr std::uint64_t idle_allowance = 8ULL << 20;
constexpr std::uint64_t growth_step = 4ULL << 20;

/// Under a limit, runs may take half as much again, and this for a run of each size class.
constexpr std::uint64_t run_allowance = 16ULL << 20;

/// Of each size class. It is long, as it serves `--check`.
constexpr std::uint64_t shared_queue_bytes = 4ULL << 20;

constexpr std::size_t foreign_delay = 256;

static_assert(size_class::of(8 * Memory::largest_object) < size_class::count);

std::string_view describe(Origin origin) {
  switch (origin) {
    case Origin::local: return "a local variable";
    case Origin::global: return "a static variable or a literal";
    case Origin::foreign: return "memory of the host program or of a native library";
    default: return "memory of the library";
  }
}

}  // namespace

void Memory::note_stray(Pointer pointer) {
  Allocation* allocation = allocation_of(pointer);
  if (allocation == nullptr || look_up(pointer.address, allocation->side) == pointer.bounds) return;
  const std::scoped_lock lock(mutex_);
  // A pointer that is not noted has no allocation when it is loaded again, so its use is a fault.
  Space& own = space(allocation->side);
  if (own.limit != 0 && own.pages.stray_bytes() > own.limit / 4) return;
  if (allocation->set_has_strays()) own.pages.note_stray(pointer);
}

Allocation* Memory::allocate(const Request& request) {
  if (request.size > largest_object || request.align > largest_object) return nullptr;
  Allocation* made = nullptr;
  // Under a limit, spare room would take the place of objects.
  if (request.room > request.size && space(request.side).limit == 0)
    made = allocate_in(size_class::for_object(request.room, request.align), request);
  const std::uint8_t index = size_class::for_object(request.size, request.align);
  if (made == nullptr) made = allocate_in(index, request);
  if (made == nullptr && request.side == Side::device && watches.make_room())
    made = allocate_in(index, request);
  return made;
}

Allocation* Memory::allocate_pages(std::uint64_t size, const Site* site) {
  if (size > largest_object) return nullptr;
  const auto index = std::max<std::uint8_t>(size_class::for_object(size, 1), size_class::last_small + 1);
  return allocate_in(index, {.size = size, .site = site});
}

Allocation* Memory::allocate_in(std::uint8_t index, const Request& request) {
  Allocation* made = nullptr;
  try {
    made = index <= size_class::last_small ? allocate_slot(index, request) : allocate_block(index, request);
  } catch (const std::bad_alloc&) {
    return nullptr;  // There is no room for what the allocator notes of it.
  }
  if (made != nullptr && monitor != nullptr) monitor->allocated(*made);
  return made;
}

Allocation* Memory::allocate_slot(std::uint8_t index, const Request& request) {
  std::unique_lock lock(mutex_);
  Space& own = space(request.side);
  if (!own.has_room(size_class::bytes(index))) return nullptr;
  SlotQueue& queue = own.queues[index];
  queue.open(index, shared_queue_bytes);
  if (!queue.has_usable() && supply(own, queue, index) == 0 && queue.size() == 0) {
    for (SlotQueue& each : own.queues) evict(own, each, each.size());
    own.slots.trim(std::numeric_limits<std::uint64_t>::max());
    if (supply(own, queue, index) == 0) return nullptr;
  }
  Allocation& slot = queue.evict();
  own.used += size_class::bytes(index);
  lock.unlock();
  begin_in_slot(slot, index, request);
  return &slot;
}

Allocation* Memory::allocate_block(std::uint8_t index, const Request& request) {
  const std::uint64_t charge = align_up(request.size, PageTable::page_size);
  std::unique_lock lock(mutex_);
  Space& own = space(request.side);
  if (!own.has_room(charge)) return nullptr;
  LargeBlock* block = own.blocks.take_freed(index);
  const bool is_new = block == nullptr;
  if (is_new) block = own.blocks.add(index);
  if (block == nullptr) return nullptr;
  // Blocks that are used in turn would otherwise keep taking each other's pages.
  if (block->kept_bytes == 0) make_up_for(own, charge, is_new);
  own.used += charge;
  lock.unlock();

  block->charge = charge;
  block->side = request.side;
  block->size_class = index;
  begin_in_block(*block, request, block->kept_bytes != 0);
  return block;
}

void Memory::begin_in_block(LargeBlock& block, const Request& request, bool was_used) const {
  const Address start = align_up(block.start, std::max<std::uint64_t>(request.align, 16));
  block.begin(start, request.size, request.origin, request.site);
  if (was_used && must_clear(request.size, request.side, request.needs_zeros))
    std::memset(reinterpret_cast<void*>(start), 0, request.size);
}

std::size_t Memory::supply(Space& own, SlotQueue& queue, std::uint8_t index) {
  std::array<Allocation*, SlotQueue::largest_batch> batch;
  const std::uint64_t before = own.slots.resident_bytes();
  const std::uint64_t ceiling = own.limit == 0 ? 0 : own.limit + own.limit / 2 + run_allowance;
  const std::size_t count = own.slots.take(index, std::span(batch).first(queue.batch()), ceiling);
  queue.supply(std::span(batch).first(count));
  make_up_for(own, own.slots.resident_bytes() - before, true);
  return count;
}

void Memory::evict(Space& own, SlotQueue& queue, std::uint32_t count) {
  for (; count != 0; --count) own.slots.put(queue.evict());
}

/// Lets freed memory serve another size. As no more goes back than is taken, the page faults that this may
/// cause later cost no more than the growth itself.
void Memory::make_up_for(Space& own, std::uint64_t growth, bool from_blocks) {
  own.growth += growth;
  if (own.growth < growth_step) return;
  const std::uint64_t wanted = std::exchange(own.growth, 0);
  if (own.slots.idle_bytes() + own.blocks.idle_bytes() <= idle_allowance) return;
  const std::uint64_t given = own.slots.trim(wanted);
  if (from_blocks && given < wanted) own.blocks.trim(wanted - given);
}

void Memory::lend(SlotQueue& queue, std::uint8_t index) {
  const std::scoped_lock lock(mutex_);
  Space& own = space(Side::host);
  own.used += supply(own, queue, index) * size_class::bytes(index);
}

void Memory::take_back(SlotQueue& queue, std::uint8_t index, std::uint32_t count) noexcept {
  if (count == 0) return;
  const std::scoped_lock lock(mutex_);
  Space& own = space(Side::host);
  evict(own, queue, count);
  own.used -= count * size_class::bytes(index);
}

bool Memory::has_forgotten(Address address, Side side) const {
  const std::scoped_lock lock(mutex_);
  return space(side).slots.was_trimmed(address);
}

bool Memory::resize_block(LargeBlock& block, std::uint64_t size) {
  const std::uint64_t charge = align_up(size, PageTable::page_size);
  if (block.may_be_pinned || block.base - block.start + size >= size_class::bytes(block.size_class))
    return false;
  if (charge <= block.charge) return size >= block.size || size >= block.charge / 2;
  const std::scoped_lock lock(mutex_);
  Space& own = space(block.side);
  const std::uint64_t growth = charge - block.charge;
  if (!own.has_room(growth)) return false;
  own.used += growth;
  block.charge = charge;
  if (charge > block.kept_bytes) make_up_for(own, growth, true);
  return true;
}

Pages Memory::pages_around(const Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  if (!owns_pages(allocation)) return space(allocation.side).slots.pin_arena(allocation.base);
  static_cast<LargeBlock&>(const_cast<Allocation&>(allocation)).may_be_pinned = true;
  return {allocation.base, align_up(allocation.extent(), 4096)};
}

bool Memory::charge(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  Space& own = space(Side::host);
  if (!own.has_room(bytes)) return false;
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
  disturb(allocation);
  if (!allocation.claim()) return;
  if (allocation.is_bundled) allocation.bundle->state = Bundle::State::broken;
  PageTable& pages = space(allocation.side).pages;
  if (allocation.origin == Origin::foreign) pages.remove_foreign(allocation);
  if (allocation.has_strays) pages.forget_strays(allocation);
  allocation.size = allocation.writable_size = 0;
  allocation.freed_at = site;
  allocation.has_strays = false;
  if (allocation.holds == 0) {
    recycle(allocation);
  } else {
    ended_.insert(&allocation);
  }
}

void Memory::recycle(Allocation& allocation) {
  if (allocation.origin == Origin::foreign) {
    freed_foreign_.push_back(&allocation);
    return;
  }
  Space& own = space(allocation.side);
  if (owns_pages(allocation)) {
    if (on_recycle_) on_recycle_(allocation);
    auto& block = static_cast<LargeBlock&>(allocation);
    own.used -= block.charge;
    own.blocks.put(block, own.limit == 0 ? most_idle_bytes : std::min(most_idle_bytes, own.limit / 4));
    return;
  }
  own.used -= size_class::bytes(allocation.size_class);
  SlotQueue& queue = own.queues[allocation.size_class];
  queue.open(allocation.size_class, shared_queue_bytes);
  if (!queue.has_room()) evict(own, queue, queue.batch());
  queue.push(allocation);
}

Allocation& Memory::heap_allocation(Pointer pointer, const Site& site) const {
  Allocation* allocation = allocation_of(pointer);
  const auto freed_twice = [&] {
    return Fault(Kind::bad_free, site.where, "'{}' was given memory that is already freed; free it only once",
                 site.name);
  };
  if (allocation == nullptr && has_forgotten(pointer.address, Side::host)) throw freed_twice();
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
    Fault fault = freed_twice();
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
  let_go(allocation);
}

void Memory::let_go(Allocation& allocation) {
  if (--allocation.holds == 0 && !allocation.is_live && ended_.erase(&allocation) != 0) recycle(allocation);
}

void Memory::for_each_record(const std::function<void(Allocation&)>& visit) {
  for (Space& each : sides_) {
    each.slots.for_each_record(visit);
    each.blocks.for_each_record(visit);
  }
  for (Allocation& record : foreign_) visit(record);
}

void Memory::on_recycle(std::function<void(const Allocation&)> observer) {
  const std::scoped_lock lock(mutex_);
  on_recycle_ = std::move(observer);
}

}  // namespace accsh::runtime
