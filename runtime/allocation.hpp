// The record that guards an object of the script, and the sizes that objects come in.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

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
    std::atomic_signal_fence(std::memory_order_release);  // Whoever sees it live may end it.
    is_live = true;
    is_shown = false;
  }

  // Threads end and resize heap objects with no lock. So where they could meet, `is_live` and the flags that
  // forbid it change in one step. Each of these gives false, and changes nothing, unless the object is live.

  /// Clears `is_live`, and so makes the record the caller's.
  [[nodiscard]] bool claim() { return change_flags(0, live_bit); }

  /// The same, for an object that the runtime knows nothing else of.
  [[nodiscard]] bool claim_if_plain(bool is_only_thread) {
    if (holds != 0) return false;
    if (!is_only_thread) return change_flags(strays_bit | bundled_bit | watched_bit, live_bit);
    if (!is_live || has_strays || is_bundled || is_watched) return false;
    is_live = false;
    return true;
  }

  [[nodiscard]] bool set_has_strays() {
    return change_flags(strays_bit, strays_bit) || (is_live && has_strays);
  }
  [[nodiscard]] bool set_is_bundled() { return change_flags(bundled_bit, bundled_bit); }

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

 private:
  static constexpr unsigned live_bit = 1, strays_bit = 2, bundled_bit = 4, watched_bit = 8;

  bool change_flags(unsigned forbidden, unsigned flipped) {
    const std::atomic_ref flags(reinterpret_cast<std::uint8_t*>(this)[sizeof *this - 1]);
    for (std::uint8_t seen = flags.load(std::memory_order_relaxed);
         (seen & (live_bit | forbidden)) == live_bit;) {
      if (flags.compare_exchange_weak(seen, static_cast<std::uint8_t>(seen ^ flipped))) return true;
    }
    return false;
  }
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

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t power_of_two) {
  return (value + power_of_two - 1) & ~(power_of_two - 1);
}

/// Null for `no_bounds`, and for a slot that was never used.
inline Allocation* allocation_of(Pointer pointer) {
  if (pointer.bounds == &no_bounds) return nullptr;
  auto* allocation = static_cast<Allocation*>(const_cast<Bounds*>(pointer.bounds));
  return allocation->origin == Origin::none ? nullptr : allocation;
}

/// The heap object that begins at `pointer`, live or not; else null.
inline Allocation* heap_object_at(Pointer pointer) {
  Allocation* object = allocation_of(pointer);
  return object != nullptr && object->origin == Origin::heap && object->base == pointer.address ? object
                                                                                                : nullptr;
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

}  // namespace accsh::runtime
