// Tells the advisor what a launch may write, down to the members of structs. It follows the kernel's access
// paths through the pointers that it has seen go to the device.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "runtime/device.hpp"

namespace accsh::engine {

/// For one device.
class WrittenData {
 public:
  using Address = runtime::Address;

  struct Range {
    Address low = 0, high = UINT64_MAX;
    bool has_only_members = false;  ///< See `KernelAccesses::written_members`.
  };

  void note_transfer(const runtime::Activity& transfer);
  std::vector<Range> note_launch(const runtime::Launch& launch);

 private:
  struct Block {
    Address end;
    std::uint64_t section_offset;
  };

  void note_block(const runtime::Allocation& block);
  void forget_pointers(Address low, Address high);
  void follow(Address pointer, Range block, std::span<const std::optional<std::int64_t>> loads,
              std::vector<Range>& found) const;
  [[nodiscard]] std::vector<Range> blocks_behind(Address pointer) const;

  std::map<Address, Address> pointers_;  ///< What may be one, by where it lies.
  std::map<Address, Block> blocks_;      ///< Those that a transfer has named.
};

/// Whether two references to members, such as `g->u` and `grid.v`, may have bytes in common in one struct.
bool may_share_bytes(std::string_view one, std::string_view other);

}  // namespace accsh::engine
