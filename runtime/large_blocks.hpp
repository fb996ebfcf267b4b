// Where large objects lie: each in pages of its own.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "runtime/allocation.hpp"
#include "runtime/page_table.hpp"
#include "runtime/pages.hpp"

namespace accsh::runtime {

/// Its pages lie between two gaps, so that a pointer a little outside still finds it.
struct LargeBlock : Allocation {
  Address start = 0;
  std::uint64_t charge = 0;      ///< The pages that its object takes, or has taken before it shrank.
  std::uint64_t kept_bytes = 0;  ///< The pages that earlier objects have left it. The others are zero.
  bool may_be_pinned = false;    ///< Then its size is part of what the driver knows.
};

/// The large blocks of one side. `Memory` guards it with its lock.
class LargeBlocks {
 public:
  explicit LargeBlocks(PageTable& table) : table_(table) {}

  /// A freed block that has waited long enough, or null.
  LargeBlock* take_freed(std::uint8_t index);

  /// Null if the system refuses.
  LargeBlock* add(std::uint8_t index);

  /// It keeps its pages if `idle_bytes` stays within `most_idle`, which spares a program that allocates in a
  /// loop the page faults.
  void put(LargeBlock& block, std::uint64_t most_idle);

  /// Gives the system the pages of freed blocks, oldest first, until they make up `bytes`.
  void trim(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t idle_bytes() const { return idle_bytes_; }

  void for_each_record(const std::function<void(Allocation&)>& visit);

 private:
  void end_idling(LargeBlock& block);

  PageTable& table_;
  AddressSpace addresses_;
  std::deque<LargeBlock> blocks_;
  std::map<std::uint8_t, std::deque<LargeBlock*>> freed_;  ///< For each size class, oldest first.
  std::vector<LargeBlock*> idle_;                          ///< Those among them that have kept pages.
  std::uint64_t idle_bytes_ = 0;
};

}  // namespace accsh::runtime
