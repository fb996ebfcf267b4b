// Where small objects lie: slots of one size side by side in a run, and runs side by side in an arena.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/allocation.hpp"
#include "runtime/page_table.hpp"
#include "runtime/pages.hpp"

namespace accsh::runtime {

/// The slots of one side. `Memory` guards it with its lock.
///
/// A run keeps its addresses and its size class for good, so a record is never overlaid by data. Memory
/// passes from one size to another through the system, which takes the pages of runs that are all free.
class Slots {
 public:
  explicit Slots(PageTable& table) : table_(table) {}

  /// Fills `slots` from the front, in the order of their addresses, and gives how many it has. None if that
  /// would take `resident_bytes` past `ceiling`, which is 0 for no limit, or if the system refuses.
  std::size_t take(std::uint8_t index, std::span<Allocation*> slots, std::uint64_t ceiling);
  void put(Allocation& slot);

  /// Gives the system idle runs until they make up `bytes`, and says how much they were.
  std::uint64_t trim(std::uint64_t bytes);

  /// Of the runs that have their pages, and of those among them that are all free.
  [[nodiscard]] std::uint64_t resident_bytes() const { return resident_bytes_; }
  [[nodiscard]] std::uint64_t idle_bytes() const { return idle_bytes_; }

  /// The arena of a slot, which from now on keeps its pages.
  Pages pin_arena(Address address);

  /// Whether the address lies in a run that has lost its records to `trim`.
  [[nodiscard]] bool was_trimmed(Address address) const;

  void for_each_record(const std::function<void(Allocation&)>& visit);

 private:
  static constexpr std::uint64_t arena_bytes = 4ULL << 20;

  struct Arena;
  struct Run {
    Pages pages;
    Arena* arena = nullptr;
    std::uint8_t size_class = 0;
    bool is_resident = false, was_trimmed = false;
    std::uint32_t slot_bytes = 0, slot_count = 0, free_count = 0;
    std::vector<std::uint64_t> free_bits;  ///< Kept apart, as the slots may be far from any cache.

    [[nodiscard]] bool is_idle() const { return is_resident && free_count == slot_count; }
  };
  struct Arena {
    Address start = 0;
    std::array<Run*, arena_bytes / PageTable::page_size> run_at{};  ///< For each page.
    std::uint64_t idle_bytes = 0;
    bool may_be_pinned = false;
  };

  bool add_run(std::uint8_t index, bool may_take_huge_pages);
  [[nodiscard]] Run* find_run(Address address) const;
  void count_idle(const Run& run, bool is_idle);
  void trim(Arena& arena);

  PageTable& table_;
  AddressSpace addresses_;
  std::unordered_map<std::uint64_t, Arena> arenas_;  ///< By their starts, over `arena_bytes`.
  std::deque<Run> runs_;
  std::array<std::vector<Run*>, size_class::last_small + 1> open_;  ///< The runs that have a free slot.
  std::array<std::size_t, size_class::last_small + 1> run_counts_{};
  Run* latest_ = nullptr;  ///< Of the last `put`.
  Pages unused_;           ///< The rest of the newest arena.
  std::uint64_t resident_bytes_ = 0, idle_bytes_ = 0;
};

}  // namespace accsh::runtime
