// Every byte that a script can address: where it comes from, and the record that guards it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/monitor.hpp"
#include "runtime/page_table.hpp"
#include "runtime/value.hpp"
#include "runtime/watch.hpp"

namespace accsh::runtime {

/// `device` is the simulated device's memory. A device that shares the host's uses `host`.
enum class Side : std::uint8_t { host, device };

enum class Origin : std::uint8_t {
  none,  ///< A slot that was never used.
  heap,  ///< The only kind that `free` takes.
  local,
  global,
  library,  ///< The built-in library's own: `argv`, the result of `getenv`.
  foreign,  ///< Bound or adopted: the memory is the host program's.
  device,   ///< A mapped section, the result of `acc_malloc`, or a kernel's scratch.
};

struct Bundle;

/// Every `Bounds` but `no_bounds` is the start of one of these.
struct Allocation : Bounds {
  const Site* site = nullptr;  ///< The variable, or the call that made it. May be null.
  union {
    const Site* freed_at = nullptr;  ///< Of `heap` memory.
    Allocation* next_spare;          ///< Of a `local` that its thread keeps for reuse.
    Bundle* bundle;                  ///< Of a live host object that `is_bundled`,
    Watch* watch;                    ///< unless it `is_watched`.
    std::uint64_t
        section_offset;  ///< Of a live `device` block: where its section begins in the host's object.
  };
  std::uint32_t holds = 0;  ///< Mappings and queued copies. While there are any, its address is not reused.
  Origin origin = Origin::none;
  Side side = Side::host;
  std::uint8_t size_class = 0;
  bool is_live : 1 = false;
  bool has_strays : 1 = false;
  bool is_bundled : 1 = false;
  bool is_watched : 1 = false;
  bool is_shown : 1 = false;    ///< The host program has had a pointer to it.
  std::uint8_t device : 3 = 0;  ///< Of a block: which of the simulated devices, that share a side, has it.

  /// Makes this the record of a new object.
  void begin(Address start, std::uint64_t bytes, Origin kind, const Site* maker) {
    base = start;
    size = writable_size = bytes;
    site = maker;
    freed_at = nullptr;
    origin = kind;
    is_live = true;
    is_shown = false;
  }

  // What the sizes say, were it not watched.
  [[nodiscard]] std::uint64_t extent() const { return is_watched ? watch->size : size; }
  [[nodiscard]] bool is_read_only() const { return is_watched ? !watch->is_writable : writable_size == 0; }

  [[nodiscard]] Bundle* own_bundle() const { return is_watched ? watch->bundle : bundle; }
  [[nodiscard]] bool is_seen_by_host_program() const { return is_shown || origin == Origin::foreign; }

  void set_bounds(Address start, std::uint64_t bytes) {
    base = start;
    size = bytes;
    if (writable_size != 0) writable_size = bytes;
  }

  [[nodiscard]] Pointer pointer() const { return {base, this}; }
  [[nodiscard]] std::byte* data() const { return reinterpret_cast<std::byte*>(base); }
};
static_assert(sizeof(Allocation) == 48);

/// Allocations that are held as one, so that asking after them does not mean visiting each. `Memory` alone
/// changes it while it is tied.
struct Bundle {
  enum class State : std::uint8_t {
    loose,
    in_use,
    broken,   ///< In use, though a member has ended.
    resting,  ///< It comes loose as soon as a member ends or is wanted for anything else.
  };
  std::vector<Allocation*> members;
  State state = State::loose;
};

/// Whole pages of the engine's memory.
struct Pages {
  Address start = 0;
  std::uint64_t bytes = 0;

  [[nodiscard]] bool holds(Address address) const { return address - start < bytes; }
};

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t power_of_two) {
  return (value + power_of_two - 1) & ~(power_of_two - 1);
}

/// Null for `no_bounds`, and for a slot that was never used.
inline Allocation* allocation_of(Pointer pointer) {
  if (pointer.bounds == &no_bounds) return nullptr;
  auto* allocation = static_cast<Allocation*>(const_cast<Bounds*>(pointer.bounds));
  return allocation->origin == Origin::none ? nullptr : allocation;
}

inline std::uint64_t extent_of(const Bounds& bounds) {
  return &bounds == &no_bounds ? 0 : static_cast<const Allocation&>(bounds).extent();
}

/// Whether the bytes lie in their allocation. Unlike `Pointer::allows`, it does not make them current.
inline bool lies_within(Pointer pointer, std::uint64_t bytes) {
  const std::uint64_t size = extent_of(*pointer.bounds), offset = pointer.address - pointer.bounds->base;
  return offset <= size && bytes <= size - offset;
}

/// Slots come in sizes from 64 bytes: every multiple of 16 up to 128, then four for each doubling.
namespace size_class {

constexpr std::size_t count = 168;

constexpr std::uint8_t of(std::uint64_t slot_bytes) {
  if (slot_bytes <= 64) return 0;
  const auto step = static_cast<unsigned>(std::bit_width(slot_bytes - 1)) - 3;
  return static_cast<std::uint8_t>(4ULL * (step - 4) + ((slot_bytes - 1) >> step) - 3);
}
constexpr std::uint64_t bytes(std::uint8_t index) { return (4ULL + index % 4) << (index / 4 + 4); }

/// Up to here the record lies in the slot, before the data. Larger blocks have their pages to themselves.
constexpr std::uint8_t last_small = of(128ULL << 10);

/// A slot has room for its record, for alignment, and for one byte more, so that it holds its end too.
constexpr std::uint8_t for_object(std::uint64_t size, std::uint64_t align) {
  return of(sizeof(Allocation) + size + (align > 16 ? align : 1));
}

}  // namespace size_class

/// The allocator of one engine. Any thread may call it.
///
/// Nothing is unmapped or changes its size class before the engine ends. So a stale pointer always leads to
/// a record, and a thread that races with `free` can only reach script data. Pages that go back to the
/// system read as records that were never used.
class Memory {
 public:
  static constexpr std::uint64_t largest_object = 1ULL << 44;

  Memory();
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  [[nodiscard]] const PageTable& pages(Side side) const {
    return sides_[static_cast<std::size_t>(side)].pages;
  }

  /// Memory of the other side gives `&no_bounds`.
  [[nodiscard]] const Bounds* look_up(Address address, Side side) const {
    return pages(side).look_up(address);
  }

  /// To be called when a pointer that `is_stray` is stored, or becomes an integer.
  void note_stray(Pointer pointer);

  /// Zeroed, and aligned to at least 16. Null if there is no such memory. `site` must outlive the engine's
  /// run.
  [[nodiscard]] Allocation* allocate(std::uint64_t size, std::uint64_t align, Origin origin, const Site* site,
                                     Side side = Side::host);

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

  /// What the live allocations of a side take, with their records and padding.
  [[nodiscard]] std::uint64_t used_bytes(Side side) const {
    return sides_[static_cast<std::size_t>(side)].used;
  }

  /// Every record that was ever used, live or not. No script may be running.
  void for_each_record(const std::function<void(Allocation&)>& visit);

 private:
  struct LargeBlock;
  struct Mapping {
    void* start;
    std::uint64_t bytes;
  };
  struct Run {
    Address end;
    std::uint64_t slot;
  };
  struct Bin {
    Address next = 0, end = 0;        ///< Slots that were never used.
    std::deque<Allocation*> freed;    ///< Oldest first.
    std::vector<Address> empty_runs;  ///< Those that `trim` has given back to the system.
  };
  struct Space {
    PageTable pages;
    std::array<std::unique_ptr<Bin>, size_class::count> bins;
    std::uint64_t used = 0, limit = 0;
    std::uint64_t run_bytes = 0;  ///< Of the runs that have their pages.
  };

  Space& space(Side side) { return sides_[static_cast<std::size_t>(side)]; }
  Allocation* allocate_in(std::uint8_t index, std::uint64_t size, std::uint64_t align, Origin origin,
                          const Site* site, Side side);
  Bin& bin(Side side, std::uint8_t index);
  Allocation* take_freed(Side side, std::uint8_t index, std::size_t delay);
  void trim(Side side);
  static std::uint64_t charge_of(const Allocation& allocation);
  static bool is_clean(Allocation& allocation);
  Allocation* take_slot(Side side, std::uint8_t index);
  Allocation* take_block(Side side, std::uint8_t index);
  Address map_pages(std::uint64_t bytes);
  Address take_run(std::uint64_t bytes);
  void recycle(Allocation& allocation);
  bool change(Bundle& bundle, Bundle::State from, Bundle::State to);
  void disturb(const Allocation& allocation);
  void loosen(Bundle& bundle, std::size_t count);

  std::array<Space, 2> sides_;
  std::vector<Mapping> mappings_;
  std::map<Address, Run> runs_;  ///< By their starts.
  std::vector<std::unique_ptr<LargeBlock>> blocks_;
  std::deque<Allocation> foreign_;
  std::deque<Allocation*> freed_foreign_;
  std::map<Address, bool> arenas_;  ///< Whether each may be pinned, and so must keep its pages.
  Address next_run_ = 0, runs_end_ = 0;
  std::uint64_t idle_bytes_ = 0;  ///< In freed large blocks that kept their pages.
  std::function<void(const Allocation&)> on_recycle_;
  std::mutex mutex_;
};

}  // namespace accsh::runtime
