// Finds the record of an allocation from any address in or near it.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "runtime/value.hpp"
#include "runtime/zeroes.hpp"

namespace accsh::runtime {

/// A two-level radix table over the pages of one side's memory. A page holds slots of one size, each with
/// its record first, or is part of one large block. Entries are set once, so readers need no lock.
///
/// Compiled code may spell out `look_up`: `directory` is all that it reads, and never changes.
class PageTable {
 public:
  static constexpr unsigned page_bits = 16;
  static constexpr unsigned leaf_bits = 16;
  static constexpr unsigned address_bits = 47;
  static constexpr unsigned reciprocal_bits = 37;  ///< Exact for slots up to 128 KiB in runs up to 1 MiB.
  static constexpr std::uint64_t page_size = 1ULL << page_bits;
  static constexpr std::uint64_t leaf_mask = (1ULL << leaf_bits) - 1;

  struct Entry {
    /// The first record of the run of slots. Zero if there is none; the sign bit is set where a stray or
    /// memory of the host's own may be, so one test sends both to `look_up_slowly`.
    std::int64_t first;
    std::uint32_t reciprocal;  ///< Of `slot_size`, rounded up. Both are zero in a large block.
    std::uint32_t slot_size;
  };

  PageTable();
  PageTable(const PageTable&) = delete;
  PageTable& operator=(const PageTable&) = delete;

  /// Never null: `&no_bounds` if the address belongs to nothing.
  [[nodiscard]] const Bounds* look_up(Address address) const noexcept {
    if (address >> address_bits != 0) [[unlikely]]
      return look_up_slowly(address);
    const Entry* leaf = directory_[address >> (page_bits + leaf_bits)];
    if (leaf == nullptr) return &no_bounds;
    const Entry entry = leaf[address >> page_bits & leaf_mask];
    if (entry.first <= 0) [[unlikely]]
      return look_up_slowly(address);
    return record_in(entry, address);
  }
  [[nodiscard]] const Bounds* look_up_slowly(Address address) const noexcept;
  [[nodiscard]] const Entry* const* directory() const { return directory_; }

  /// Makes `look_up` give `pointer.bounds` for its address, until `forget_strays`.
  void note_stray(Pointer pointer);

  /// All ones while no stray is noted, else zero. Compiled code reads it.
  [[nodiscard]] const std::uint64_t& stray_mask() const { return stray_mask_; }

  /// About how much memory the notes of strays take.
  [[nodiscard]] std::uint64_t stray_bytes() const;
  void forget_strays(const Bounds& bounds);

  /// Whole pages that hold slots, or with a `slot_size` of 0 the one block whose record is `first`.
  void add_pages(Address start, std::uint64_t bytes, const Bounds* first, std::uint32_t slot_size);

  /// Memory that the engine did not allocate, which may share its pages with anything.
  void add_foreign(const Bounds& bounds);
  void remove_foreign(const Bounds& bounds);

 private:
  static const Bounds* record_in(Entry entry, Address address) {
    const auto first = static_cast<Address>(entry.first);
    const std::uint64_t slot = (address - first) * entry.reciprocal >> reciprocal_bits;
    return reinterpret_cast<const Bounds*>(first + slot * entry.slot_size);
  }

  Entry& entry_for(Address address);
  void mark_irregular(Address address);
  [[nodiscard]] const Bounds* find_foreign(Address address) const;

  std::set<std::uint64_t> stray_pages_;  ///< The pages of the leaves that strays have touched.
  std::deque<Zeroes> levels_;            ///< The directory, then the leaves.
  Entry** directory_;
  std::uint64_t stray_mask_ = ~0ULL;
  std::unordered_map<Address, const Bounds*> strays_;
  std::unordered_multimap<const Bounds*, Address> strays_of_;
  std::atomic<bool> has_far_strays_ = false;  ///< Beyond `address_bits`, where no page can be marked.
  std::multimap<Address, const Bounds*> foreign_;
  mutable std::shared_mutex mutex_;
};

}  // namespace accsh::runtime
