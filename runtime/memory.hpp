// Every byte that a script can address: where it comes from, and who holds it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "runtime/allocation.hpp"
#include "runtime/large_blocks.hpp"
#include "runtime/monitor.hpp"
#include "runtime/page_table.hpp"
#include "runtime/slot_queue.hpp"
#include "runtime/slots.hpp"

namespace accsh::runtime {

/// The allocator of one engine. Any thread may call it, and takes its lock; heap.hpp has the way round that.
///
/// Nothing is unmapped or changes its size class before the engine ends. So a stale pointer always leads to
/// a record, and a thread that races with `free` can only reach script data. Pages that go back to the
/// system read as records that were never used.
class Memory {
 public:
  static constexpr std::uint64_t largest_object = 1ULL << 44;

  /// Up to this size every new object is zeroed.
  static constexpr std::uint64_t largest_always_zeroed = 256;

  struct Request {
    std::uint64_t size = 0;
    std::uint64_t align = 16;
    Origin origin = Origin::heap;
    const Site* site = nullptr;  ///< Must outlive the engine's run.
    Side side = Side::host;
    bool needs_zeros = true;  ///< If not, it may hold what an earlier object of the script's did.
    std::uint64_t room = 0;   ///< A greater size that it should be able to grow to.
  };

  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  [[nodiscard]] const PageTable& pages(Side side) const { return space(side).pages; }

  /// Memory of the other side gives `&no_bounds`.
  [[nodiscard]] const Bounds* look_up(Address address, Side side) const {
    return pages(side).look_up(address);
  }

  /// To be called when a pointer that `is_stray` is stored, or becomes an integer.
  void note_stray(Pointer pointer);

  /// Aligned to at least 16. Null if there is no such memory.
  [[nodiscard]] Allocation* allocate(const Request& request);
  [[nodiscard]] Allocation* allocate(std::uint64_t size, std::uint64_t align, Origin origin, const Site* site,
                                     Side side = Side::host) {
    return allocate({size, align, origin, site, side});
  }

  /// Whether a new object must be cleared, if its memory has been used before. The runtime follows the
  /// pointers in what it copies to a device, so while it may, none must be left over.
  [[nodiscard]] bool must_clear(std::uint64_t size, Side side, bool needs_zeros) const {
    return needs_zeros || size <= largest_always_zeroed || side != Side::host || watches.is_enabled();
  }

  /// Makes a free slot the object that is asked for.
  [[gnu::always_inline]] void begin_in_slot(Allocation& slot, std::uint8_t index,
                                            const Request& request) const {
    const bool was_used = slot.origin != Origin::none;
    const Address start =
        align_up(reinterpret_cast<Address>(&slot + 1), std::max<std::uint64_t>(request.align, 16));
    slot.side = request.side;
    slot.size_class = index;
    slot.begin(start, request.size, request.origin, request.site);
    // Most objects are tiny, and a slot is a multiple of 16 bytes: one store clears them.
    if (request.size <= 16) {
      std::memset(reinterpret_cast<void*>(start), 0, 16);
    } else if (was_used && must_clear(request.size, request.side, request.needs_zeros)) {
      std::memset(reinterpret_cast<void*>(start), 0, request.size);
    }
  }

  /// The same for a block that is already charged for.
  void begin_in_block(LargeBlock& block, const Request& request, bool was_used) const;

  /// Changes the size of a heap object where it lies. False, with nothing changed, if it has to move: it has
  /// no room, would leave most of it unused, or is known to more than the script. Under `--check` it always
  /// moves, so that a pointer that was kept is found.
  [[nodiscard]] bool resize(Allocation& object, std::uint64_t size, const Site* site, bool is_only_thread) {
    if (monitor != nullptr || size > largest_object || !object.claim_if_plain(is_only_thread)) return false;
    const std::uint64_t needed = object.base - reinterpret_cast<Address>(&object) + size + 1;
    const std::uint64_t slot = size_class::bytes(object.size_class);
    const bool fits = owns_pages(object) ? resize_block(static_cast<LargeBlock&>(object), size)
                                         : needed <= slot && needed >= slot / 2;
    if (fits) {
      if (size > object.size && watches.is_enabled())
        std::memset(object.data() + object.size, 0, size - object.size);
      object.size = object.writable_size = size;
      object.site = site;
    }
    std::atomic_signal_fence(std::memory_order_release);
    object.is_live = true;
    return fits;
  }

  /// Whether threads may keep free slots of this side, which count as used and which no monitor hears of.
  [[nodiscard]] bool lends_slots(Side side) const {
    return side == Side::host && monitor == nullptr && space(side).limit == 0;
  }

  /// Supplies a thread's queue that has no usable slot, if there is memory; and takes back its oldest slots.
  void lend(SlotQueue& queue, std::uint8_t index);
  void take_back(SlotQueue& queue, std::uint8_t index, std::uint32_t count) noexcept;

  /// Whether objects that were at this address have ended, and their records are gone.
  [[nodiscard]] bool has_forgotten(Address address, Side side) const;

  /// Gives bounds to memory of the host program, which must stay valid until `release`.
  Allocation& adopt(void* data, std::uint64_t size, bool is_writable, const Site* site);

  /// Ends an allocation of any origin.
  void release(Allocation& allocation, const Site* site = nullptr);

  /// The allocation that `free` or `realloc` may take for a pointer that is not null; else a fault at `site`.
  Allocation& heap_allocation(Pointer pointer, const Site& site) const;

  /// C's `free`, checked.
  void free(Pointer pointer, const Site& site);

  void hold(Allocation& allocation);
  void drop(Allocation& allocation);

  // Bundles: memory_bundles.cpp.

  /// Holds all the members; or none, if one is held already or is named twice.
  [[nodiscard]] bool tie(Bundle& bundle);
  void untie(Bundle& bundle);

  /// Both give false, and change nothing, if the bundle is broken or loose.
  [[nodiscard]] bool rest(Bundle& bundle) {
    return change(bundle, Bundle::State::in_use, Bundle::State::resting);
  }
  [[nodiscard]] bool wake(Bundle& bundle) {
    return change(bundle, Bundle::State::resting, Bundle::State::in_use);
  }

  [[nodiscard]] Bundle::State state_of(const Bundle& bundle);

  /// Whether it is a member of a bundle that does not rest.
  [[nodiscard]] bool is_tied(const Allocation& allocation);

  /// As `allocate` for the heap, but the block `owns_pages` however small it is.
  [[nodiscard]] Allocation* allocate_pages(std::uint64_t size, const Site* site);

  /// Whether the allocation begins a page and shares none, so that it can be pinned.
  [[nodiscard]] static bool owns_pages(const Allocation& allocation) {
    return allocation.origin != Origin::foreign && allocation.size_class > size_class::last_small;
  }

  /// The pages to pin for a live allocation that is not `foreign`: its own, or else the arena that it shares
  /// with other small ones. An arena lasts as long as the engine.
  [[nodiscard]] Pages pages_around(const Allocation& allocation);

  /// `observer` is called for each block that `owns_pages`, before they are used again or given back.
  void on_recycle(std::function<void(const Allocation&)> observer);

  Watches watches;
  Monitor* monitor = nullptr;  ///< Set before any code runs, and only by `--check`.

  /// From now on an allocation fails that would take a side's `used_bytes` past this. 0: no limit.
  void set_limit(Side side, std::uint64_t bytes) { space(side).limit = bytes; }

  /// Counts memory that the library keeps for the script against the host's limit. False if there is no room.
  [[nodiscard]] bool charge(std::uint64_t bytes);
  void refund(std::uint64_t bytes);

  /// What the live allocations of a side take, with their records and padding, and the slots that are lent.
  [[nodiscard]] std::uint64_t used_bytes(Side side) const { return space(side).used; }

  /// Every record that was ever used, live or not. No script may be running.
  void for_each_record(const std::function<void(Allocation&)>& visit);

 private:
  struct Space {
    PageTable pages;
    Slots slots{pages};
    LargeBlocks blocks{pages};
    SlotQueues queues;
    std::uint64_t used = 0, limit = 0;
    std::uint64_t growth = 0;  ///< Pages that it has taken since it last gave some back.

    [[nodiscard]] bool has_room(std::uint64_t bytes) const { return limit == 0 || used + bytes <= limit; }
  };

  Space& space(Side side) { return sides_[static_cast<std::size_t>(side)]; }
  [[nodiscard]] const Space& space(Side side) const { return sides_[static_cast<std::size_t>(side)]; }
  Allocation* allocate_in(std::uint8_t index, const Request& request);
  Allocation* allocate_slot(std::uint8_t index, const Request& request);
  Allocation* allocate_block(std::uint8_t index, const Request& request);
  static std::size_t supply(Space& own, SlotQueue& queue, std::uint8_t index);
  static void evict(Space& own, SlotQueue& queue, std::uint32_t count);
  static void make_up_for(Space& own, std::uint64_t growth, bool from_blocks);
  bool resize_block(LargeBlock& block, std::uint64_t size);
  void let_go(Allocation& allocation);
  void recycle(Allocation& allocation);
  bool change(Bundle& bundle, Bundle::State from, Bundle::State to);
  void disturb(const Allocation& allocation);
  void loosen(Bundle& bundle, std::size_t count);

  std::array<Space, 2> sides_;
  std::deque<Allocation> foreign_;
  std::deque<Allocation*> freed_foreign_;
  std::unordered_set<const Allocation*> ended_;  ///< Those that wait for their last hold to be dropped.
  std::function<void(const Allocation&)> on_recycle_;
  alignas(64) mutable std::mutex mutex_;  // Apart from what threads read without it.
};

}  // namespace accsh::runtime
