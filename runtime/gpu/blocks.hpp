// The blocks of device memory that pointers can point to, and the table in which kernels look them up.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/gpu/pool.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::runtime::gpu {

/// The two tables of gpu_abi.hpp.
struct PointerTable {
  std::vector<TableEntry> entries;  ///< `exact`, then `ranges`.
  std::uint64_t exact_count = 0;    ///< A power of two.
};

/// What the ferry keeps of a convoy.
struct Manifest {
  Extent parcels;
  std::uint64_t count = 0;    ///< 0 if it does not take the convoy.
  Address low = 0, high = 0;  ///< All the host's bytes lie between.
};

/// The blocks of one request lie side by side in a slab, each with bounds and margins of its own.
class Blocks {
 public:
  /// Blocks may take up to `limit` bytes together; 0: any number.
  Blocks(Card& card, Streams& streams, Pool& pool, std::uint64_t limit);
  ~Blocks();
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;

  [[nodiscard]] bool allocate(std::span<BlockRequest> requests, bool is_zeroed, const Site* site);

  /// A slab of one block, with no margins, in memory that is not the pool's. Null if it overlaps another.
  [[nodiscard]] Allocation* adopt(Address start, std::uint64_t bytes);

  void release(Allocation& allocation);
  void set_bounds(Allocation& allocation, Address base, std::uint64_t size);

  /// As in `Device`.
  void shelve(Allocation& allocation);
  void unshelve(Allocation& allocation, Address base, std::uint64_t size, const Site& site);

  /// As in `Device`, at a cost that does not grow with the number of blocks. `take_back` gives their memory,
  /// or none.
  [[nodiscard]] std::uint64_t set_aside(const Convoy& convoy);
  [[nodiscard]] Extent take_back(std::uint64_t ticket, const Site& site);
  void discard(std::uint64_t ticket);
  void discard_all();

  /// It goes when the blocks do.
  [[nodiscard]] static std::optional<Manifest>& manifest_of(const Convoy& convoy);

  /// For when all streams are idle. Until then a released block's record stays, for a fault to name.
  void recycle();

  /// The live block of an address; null if there is none.
  [[nodiscard]] Allocation* find(Address address) const;

  /// The block that had these bounds, even if it has been released since a queued kernel was given it.
  [[nodiscard]] const Allocation* record_at(Address base, std::uint64_t size) const;

  void note_pointer(Pointer pointer);

  /// Whether nothing but margins lies between the two, so that one copy may cover both.
  [[nodiscard]] static bool are_neighbours(const Allocation& first, const Allocation& second);

  [[nodiscard]] std::uint64_t used_bytes() const { return used_bytes_; }

  /// A digest of what `table` would give. Undoing a change undoes its effect on this.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  [[nodiscard]] PointerTable table() const;

 private:
  struct Slab;
  struct Block : Allocation {
    Slab* slab = nullptr;
    Address key = 0;  ///< Where its lower margin begins.
    bool is_released = false;
    std::vector<Address> notes;  ///< Its keys in `noted_`.
  };

  [[nodiscard]] Block* slab_block(Address address) const;
  void retire_unheld();
  Slab* restore(std::uint64_t ticket);
  void add_to_digest(Address key, const Block& block);
  void take_from_digest(Address key, const Block& block);

  Card& card_;
  Streams& streams_;
  Pool& pool_;
  std::map<Address, std::unique_ptr<Slab>> slabs_;
  std::map<std::uint64_t, std::unique_ptr<Slab>> aside_;  ///< By ticket.
  std::uint64_t last_ticket_ = 0;
  std::vector<std::unique_ptr<Slab>> held_;  ///< Released, while a message may still use a block.
  std::vector<std::unique_ptr<Slab>> retired_;
  std::unordered_map<Address, Block*> noted_;  ///< Pointers that are not the start of their block.
  /// By base and size: blocks as they were when they first left, while a queued kernel may have had them.
  std::map<std::pair<Address, std::uint64_t>, Allocation> former_;
  std::uint64_t limit_;
  std::uint64_t slab_bytes_ = 0;  ///< With the margins, and the blocks that have left a slab which lives on.
  std::uint64_t used_bytes_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace accsh::runtime::gpu
