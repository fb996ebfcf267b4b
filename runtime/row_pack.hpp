// The rows of a large array of row pointers, on a device as one thing.
#pragma once

#include <vector>

#include "runtime/device.hpp"
#include "runtime/kept_rows.hpp"
#include "runtime/section.hpp"

namespace accsh::runtime {

struct Region;

/// All that decides which rows a clause takes, beside the pointers to them.
struct RowRequest {
  Address table = 0;
  std::uint64_t table_bytes = 0;
  std::int64_t offset = 0;  ///< Of a row's section, from its pointer.
  std::uint64_t size = 0;   ///< Of a row's section. 0 stands for its whole allocation, as with no clause.

  [[nodiscard]] bool is_implicit() const { return size == 0; }
  bool operator==(const RowRequest&) const = default;
};

/// A mapping and an attachment for each row would cost more than moving it. So rows that arrive together, of
/// allocations that have nothing else on a device, get neither, for as long as every use names them all in
/// the same way. Any other use first unpacks them into what they stand for.
///
/// Even finding the rows costs more than moving short ones. So a pack that leaves the device rests, and
/// serves again if the same pointers come back and none of its allocations has been freed or mapped since.
///
/// The table has an ordinary mapping, which each reference to the pack counts in too.
struct RowPack {
  /// One pointer of the table that is not null.
  struct Row {
    std::uint32_t place;  ///< In the table.
    std::uint32_t piece;  ///< Rows that touch in one allocation share one, so it can be walked flat too.
  };

  RowRequest request;
  std::vector<Address> pointers;         ///< What the host's table held,
  std::vector<Address> device_pointers;  ///< and what the device's holds.
  std::vector<Row> rows;
  Convoy convoy;
  Bundle bundle;                   ///< The allocations of the rows and of the table.
  std::unique_ptr<KeptRows> kept;  ///< Null if all its copies are made.

  // While it is on the device.
  Mapping* table = nullptr;
  std::vector<Region*> regions;  ///< Its structured references. If explicit, each has a claim that names it.
  std::uint64_t dynamic = 0;
  bool is_written = false;  ///< If implicit: the rows are to be copied back.

  // While it rests.
  std::uint64_t ticket = 0;  ///< From `Device::set_aside`.
  Queue last_queue = queue_sync;
  bool has_just_left = false;  ///< At the latest region's end, or `exit data`.

  [[nodiscard]] std::uint64_t references() const { return regions.size() + dynamic; }

  [[nodiscard]] const Allocation* first_block() const { return convoy.pieces.front().block; }

  void stop_keeping() {
    if (kept != nullptr) kept->give_up();
    kept.reset();
  }

  /// Whether `wanted` asks for these very rows, as its table is now.
  [[nodiscard]] bool serves(const RowRequest& wanted) const;

  /// Reads the table of `request`. Gives false if a row is not a range of a plain allocation.
  [[nodiscard]] bool find_rows(const Memory& memory, Allocation& table_allocation);

  /// Gives false if the device has no room.
  [[nodiscard]] bool give_blocks(Device& device, bool is_zeroed, const Site& site);
};

}  // namespace accsh::runtime
