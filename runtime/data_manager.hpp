// The rules of OpenACC's data clauses and data routines (sections 2.6, 2.7 and 3.2), once for all devices.
#pragma once

#include <functional>
#include <list>
#include <span>
#include <vector>

#include "runtime/captures.hpp"
#include "runtime/device.hpp"
#include "runtime/known_rows.hpp"
#include "runtime/present_table.hpp"
#include "runtime/region.hpp"
#include "runtime/residency.hpp"
#include "runtime/row_pack.hpp"
#include "runtime/section.hpp"

namespace accsh::runtime {

class Shipment;

/// A mapping, as people are told of it.
struct PresentData {
  const Site* site = nullptr;
  std::uint64_t offset = 0;  ///< In its allocation.
  std::uint64_t bytes = 0;
  std::uint64_t references = 0;
  std::uint64_t rows = 0;  ///< Of a table of row pointers, whose `bytes` then include them.
};

/// Where a device shares the host's memory everything is present, and clauses are only checked.
class DataManager {
 public:
  DataManager(Memory& memory, Device& device, Listener* listener)
      : memory_(memory),
        device_(device),
        is_shared_(device.shares_memory()),
        residency_(memory, device, present_, listener) {}
  ~DataManager();
  DataManager(const DataManager&) = delete;
  DataManager& operator=(const DataManager&) = delete;

  // Clauses: data_clauses.cpp.

  void map(const Thread& thread, Region& region, Section section);
  void enter(const Thread& thread, Section section, Queue queue);
  void exit(const Thread& thread, Section section, Queue queue);
  void update(const Thread& thread, const Section& section, Queue queue);

  /// Undoes all that the region did. The caller waits for a synchronous one.
  void close(Region& region, bool copies_out);

  // Data that no clause names: data_implicit.cpp.

  void map_implicit(Region& region, const ImplicitData& data, Pointer pointer);

  /// For a scalar of the compiler's own that one thread reads and writes. Gives what the kernel uses.
  [[nodiscard]] Pointer map_result(Region& region, const ImplicitData& data, Pointer pointer);

  /// Before a kernel that `only_stores_results`: fills their slots with a mark. The host sees a result take
  /// its place some microseconds before the driver could tell it that the kernel has ended.
  static void mark_results(Region& region);

  // Addresses and routines: data_routines.cpp. Host code gets device pointers without bounds, so that it
  // cannot use them, unless they are for a kernel.

  /// What a kernel uses for `pointer`. Of several sections of one allocation it gets the one at `hint`.
  [[nodiscard]] Pointer translate(Pointer pointer, Pointer hint);
  [[nodiscard]] Pointer snapshot(const Thread& thread, Region& region, Pointer from, std::uint64_t bytes,
                                 const Site& site);

  void before_launch(Thread& thread, const Launch& launch);
  [[nodiscard]] Captures& captures() { return captures_; }
  /// Where the host has the very bytes that the next kernel will find at a device's address; else null.
  [[nodiscard]] const std::byte* known_bytes(Pointer place, std::uint64_t size) const;

  /// The block of a device address, or null, for code that will use its memory other than by a launch.
  Allocation* expose(Address device_address);

  /// Both give `null_pointer` if there is no counterpart.
  [[nodiscard]] Pointer device_pointer(Pointer host);
  [[nodiscard]] Pointer host_pointer(Address device_address);

  /// As `host_pointer`, for a result of the region that has just ended, whose own data is gone by now.
  [[nodiscard]] Pointer result_pointer(Address device_address);

  [[nodiscard]] Pointer use_device(Pointer host, bool if_present, const Site& site);
  [[nodiscard]] bool is_present(Pointer host, std::uint64_t bytes);

  /// `null_pointer` if there is no such memory.
  [[nodiscard]] Pointer allocate(std::uint64_t bytes, const Site& site);
  void free(Pointer device_pointer, const Site& site);

  void map_data(const Thread& thread, Pointer host, Pointer device_pointer, std::uint64_t bytes,
                const Site& site);
  void unmap_data(Pointer host, const Site& site);

  /// Drops, with no copy, all that the device has of a host allocation, unless an open region has it.
  void forget(Allocation& allocation);

  void move_bytes(const Thread& thread, Direction direction, Pointer host, Pointer device_pointer,
                  std::uint64_t bytes, Queue queue, const Site& site);
  void copy_on_device(Pointer to, Pointer from, std::uint64_t bytes, Queue queue, const Site& site);

  // Between runs, when no region is open: data_upkeep.cpp.

  /// Each site that a mapping or a block keeps for messages, so that it can be replaced.
  void for_each_site(const std::function<void(const Site*&)>& visit);

  void list(std::vector<PresentData>& all);

 private:
  class ImplicitMapper;

  [[nodiscard]] bool is_device_pointer(Pointer pointer);
  bool share_present(Region& region, const Section& section);
  Layout lay_out_for_device(const Thread& thread, const Section& section);
  void find_mappings(const Section& section, Layout& layout) const;
  void require_present(const Section& section, const Layout& layout) const;
  bool widen(const Thread& thread, Region& region, const Claim& claim);
  void create_absent(Claim& claim, const Region* region, Queue queue);
  void fill(Claim& claim, const Region* region, Queue queue);
  void count_skipped_rows(const Thread& thread);
  void copy_out(const Claim& claim, Queue queue);
  void let_go(std::span<Claim> claims, Queue queue, bool copies_out);

  void merge_counters();
  void release_dynamic(Claim& claim);

  // Members of structs: data_members.cpp.
  [[nodiscard]] StructBlock* struct_block_for(const Allocation& allocation, Address start,
                                              std::uint64_t bytes);
  void reserve_struct_block(const Mapping& member, std::uint64_t struct_bytes, const Lease& lease);
  void join_struct_block(Mapping& member, bool is_zeroed);
  void leave_struct_block(const Mapping& member);
  void fit_bounds(const StructBlock& shared, const Allocation& allocation);

  // Attached pointers: data_links.cpp.
  void map_pointer(const Thread& thread, Claim& claim, Queue queue);
  void attach_late(Region& region);
  [[nodiscard]] Mapping* holder_of(Address holder) const;
  void attach(Mapping& parent, Address holder, Address host_value, const Mapping& target);
  void attach(Span& span);
  static void add_unsent_link(const Span& span, Shipment& shipment);
  void detach(Address holder, bool finalize, Shipment& shipment);

  // Packed rows: data_packs.cpp. The first four give false for data that they have left alone.
  bool map_packed(const Thread& thread, Region* region, const Section& section, Queue queue);
  bool map_implicit_packed(Region& region, const ImplicitData& data, Pointer pointer);
  bool exit_packed(const Thread& thread, const Section& section, Queue queue);
  bool update_packed(const Section& section, Queue queue);
  void copy_back_packs(const Region& region);
  void leave_packs(Region& region, bool copies_out);
  RowPack* find_pack(const Section& section);
  RowPack* bring_pack(const RowRequest& request, Allocation& table, Queue queue, const Lease& lease);
  bool wake_pack(const RowRequest& request, Queue queue, const Lease& lease);
  void copy_out_pack(RowPack& pack, Queue queue, const Site& site);
  bool make_pack(const RowRequest& request, Allocation& table, bool is_zeroed, const Site& site);
  void forget_pack(std::list<RowPack>::iterator pack);
  [[nodiscard]] bool is_whole(const RowPack& pack) const;
  [[nodiscard]] bool can_leave(const RowPack& pack) const;
  void remove_pack(RowPack& pack, Queue queue, bool copies_out, const Site& site);
  void put_to_rest(RowPack& pack, Queue queue);
  [[nodiscard]] bool is_packed(const Allocation* allocation) const;
  void unpack_if_row(const Allocation* allocation);
  void unpack_if_part(Address address);
  void unpack_if_named(const Section& section, const Layout& layout);
  void unpack();
  std::vector<Mapping*> map_pieces(const RowPack& pack);
  static std::vector<Span> attach_rows(const RowPack& pack, std::span<Mapping* const> mappings);

  Mapping& insert(Address host, std::uint64_t size, Allocation& allocation, const Site& site);
  void give_blocks(std::span<Mapping* const> mappings, const Lease& lease);
  void remove(Mapping& mapping);
  void forget_departed();

  void copy_back_implicit(const Region& region);
  void collect_results(Region& region, bool copies_out);
  void restore_pointers(const Region& region);
  Allocation& checked_block(Pointer device_pointer, std::uint64_t bytes, const Site& site);
  void finish(Queue queue);

  Memory& memory_;
  Device& device_;
  bool is_shared_;
  PresentTable present_;
  Captures captures_{memory_};
  Residency residency_;
  KnownRows known_rows_;
  std::multimap<const Allocation*, StructBlock> struct_blocks_;  ///< By the host's allocation.
  std::vector<Region*> openmp_regions_;  ///< The open ones that have `map` clauses, of any thread.
  std::list<RowPack> packs_;
  std::list<RowPack> resting_;   ///< The one that left last is last.
  std::vector<Piece> departed_;  ///< The mappings that the latest region's end, or `exit data`, removed.
  std::set<const Allocation*> program_blocks_;  ///< Those that `allocate` made.
};

}  // namespace accsh::runtime
