// The `residency` pass: keeps a device's copy of host data after its mapping has ended, and moves only the
// bytes that the other side goes on to use.
//
// It lies below the present table, which is as OpenACC has it. A copy in is skipped where the block still has
// the host's bytes. A copy out is put off until the host reads them: see watch.hpp. Zeros are written only
// where a kernel could see them.
//
// "The host's bytes" are always those that the program must find there, even if they are yet to arrive.
#pragma once

#include <list>
#include <span>
#include <unordered_map>

#include "runtime/launch_footprint.hpp"
#include "runtime/present_table.hpp"

namespace accsh::runtime {

/// How a clause takes its blocks.
struct Lease {
  const Site& site;
  bool is_zeroed = false;
  bool is_synchronous =
      true;  ///< A program that uses queues overlaps its own copies, so they stay as they are.
  bool is_replaced = false;  ///< It will be copied out before any of the program's host code runs.
};

class Residency final : public Watcher {
 public:
  Residency(Memory& memory, Device& device, const PresentTable& present, Listener* listener);
  ~Residency() override;
  Residency(const Residency&) = delete;
  Residency& operator=(const Residency&) = delete;

  // Blocks: residency.cpp. But for `lend`, these take any block of the device.

  /// A block for a mapping that has just been inserted; null if it is to get an ordinary one.
  [[nodiscard]] Allocation* lend(Allocation& owner, AddressRange range, const Lease& lease);
  /// The same for the table of a pack, which is uploaded whole.
  [[nodiscard]] Allocation* lend_table(AddressRange range, const Lease& lease);
  void release(Allocation& block);

  /// Makes it an ordinary block, as code that the runtime cannot follow may get its address.
  void disown(const Allocation* block);

  /// The range will be copied out before the host runs again, so kernels may overwrite its only copy.
  void promise_copy_out(const Allocation* block, AddressRange range);
  void forget_promises(const Allocation* block);
  /// Whether a pointer that a kernel loads may be used to write to the block.
  void set_writable_by_pointers(const Allocation* block, bool is_writable);

  // Transfers and launches: residency_traffic.cpp.

  /// Moves all the bytes now, as `update` does.
  void transfer(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site);
  /// The copy of a clause, as its mapping begins or ends.
  void transfer_lazily(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site);

  void before_launch(Thread& thread, const Launch& launch, const std::list<RowPack>& packs);

  /// What the next kernel will find in a block; empty if that is not known.
  [[nodiscard]] std::span<const std::byte> image_of(const Allocation* block) const {
    return memory_.watches.is_on() ? small_.image_of(block) : std::span<const std::byte>();
  }

  // For `KeptRows`.

  /// Makes a copy out that was put off, and waits for it. False if the driver has failed.
  [[nodiscard]] bool bring_back(std::span<Piece> pieces, const Site& site);
  [[nodiscard]] bool bring_back(Convoy& convoy, const Site& site);
  void tell_of_saving(Direction direction, const Site& site, std::uint64_t bytes) const;

  void before_access(Allocation& allocation, AddressRange range, bool for_writing) override;
  void report() override;
  void unwatch(Allocation& allocation, bool is_ending) override;
  void unwatch_all(bool only_shared) override;
  bool make_room() override;

 private:
  /// A block, and the host addresses for which it has the host's bytes.
  struct Version {
    Allocation* block = nullptr;
    Address start = 0;  ///< The counterpart of its copy's lowest address.
    RangeSet current;
  };

  /// What is kept of one range of an allocation. Its sets are of host addresses.
  struct Copy {
    Allocation* owner = nullptr;
    AddressRange range;
    Version working;  ///< What a mapping gets.
    Version backup;   ///< While kernels change the working version, the host's bytes may be kept here.
    bool has_backup = false;     ///< Otherwise its block, if any, is spare.
    RangeSet stale;              ///< The host's memory lacks its bytes. `holder()` has them.
    const Site* site = nullptr;  ///< The latest clause whose copy out was put off.
    bool was_reused = false;

    // While a mapping has it.
    bool is_lent = false;
    bool is_writable_by_pointers = true;
    RangeSet uncleared;  ///< Kernels must find zeros, which have yet to be written.
    RangeSet replaced;   ///< See `promise_copy_out`.

    [[nodiscard]] const Version& holder() const { return has_backup ? backup : working; }
    [[nodiscard]] AddressRange on_host(Address device, std::uint64_t bytes) const;
    [[nodiscard]] Piece piece(const Version& version, AddressRange part) const;
  };
  using Copies = std::list<Copy>;

  struct Watched : Watch {
    std::vector<Copies::iterator> copies;  ///< They do not overlap.
    std::uint64_t debt = 0;  ///< What accesses have cost since the last clause, in bytes' worth of transfer.
  };

  // residency.cpp
  [[nodiscard]] bool is_private(const Allocation& owner) const;
  [[nodiscard]] Copy* lent_copy(const Allocation* block) const;
  [[nodiscard]] static Watched& watched(const Allocation& owner) {
    return *static_cast<Watched*>(owner.watch);
  }
  [[nodiscard]] Copy* find_or_make(Allocation& owner, AddressRange range, const Site& site);
  [[nodiscard]] bool give_block(Version& version, AddressRange range, const Site& site);
  [[nodiscard]] bool give_spare(Copy& copy, const Site& site);
  void free_block(Version& version, AddressRange range);
  void distrust_after_failure();
  void stay_within_limits(std::uint64_t new_bytes);
  void drop(Copies::iterator copy, bool is_ending = false);

  // residency_traffic.cpp
  void fetch(Copy& copy, AddressRange range);
  void note_host_write(Allocation& owner, AddressRange range);
  static void adjust_watch(Allocation& owner);
  void clear(Copy& copy, AddressRange range);
  void back_up(Copy& copy, const Site& site);
  void before_kernel_writes(Copy& copy, AddressRange range, bool is_certain, const Site& site);
  void before_kernel_uses(Copy& copy, const Site& site);
  void before_transfer(Direction direction, const Piece& piece, Queue queue);
  [[nodiscard]] bool is_at_rest(const Piece& piece) const;
  [[nodiscard]] std::uint64_t copy_in(Copy& copy, AddressRange range, std::vector<Piece>& needed);
  void put_off_copy_out(Copy& copy, AddressRange range, const Site& site);

  Memory& memory_;
  Device& device_;
  const PresentTable& present_;
  Listener* listener_;
  SmallCopies small_{device_, memory_.watches};
  LaunchFootprint footprint_{device_, small_};
  Copies copies_;  ///< The one that was lent last is last.
  std::unordered_map<const Allocation*, Watched> watched_;
  std::unordered_map<const Allocation*, Copy*> by_block_;
  std::vector<Copy*> lent_;
  std::uint64_t kept_bytes_ = 0;
  std::uint64_t failures_seen_ = 0;
  Thread* launcher_ = nullptr;  ///< The thread whose kernels a fetch waits for.
  bool has_waited_ = false;     ///< Since the last `report`.
};

}  // namespace accsh::runtime
