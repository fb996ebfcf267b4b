// The blocks that one launch may read and write: its kernel's access paths, followed through the arguments
// and the images of small blocks.
#pragma once

#include "runtime/row_pack.hpp"
#include "runtime/small_copies.hpp"

namespace accsh::runtime {

class LaunchFootprint final : public LaunchValues {
 public:
  struct Blocks {
    std::vector<const Allocation*> known;
    bool is_anywhere = false;  ///< Pointers that the kernel loads may lead to others.

    [[nodiscard]] bool has(const Allocation* block) const { return std::ranges::count(known, block) != 0; }
  };

  LaunchFootprint(Device& device, const SmallCopies& images) : device_(device), images_(images) {}

  /// Both must last while this is used. A pack's first block stands for all its rows.
  void trace(const Launch& launch, const std::list<RowPack>& packs);

  [[nodiscard]] const Blocks& read() const { return read_; }
  [[nodiscard]] const Blocks& written() const { return written_; }

  /// See `KernelAccesses::overwrites`. The addresses are the device's.
  [[nodiscard]] const std::vector<KernelAccesses::Run>& overwritten();

  [[nodiscard]] std::int64_t argument(std::uint32_t index) const override;
  [[nodiscard]] std::optional<std::uint64_t> load(std::uint64_t address, std::uint32_t bytes) const override;

 private:
  void trace(const PathSet& paths, Blocks& blocks);
  void follow(const Allocation* block, Address address, std::span<const std::optional<std::int64_t>> loads,
              Blocks& blocks);

  Device& device_;
  const SmallCopies& images_;
  const Launch* launch_ = nullptr;
  const std::list<RowPack>* packs_ = nullptr;
  Blocks read_, written_;
  std::vector<const Allocation*> holders_;  ///< Those whose images have been followed.
  std::optional<std::vector<KernelAccesses::Run>> overwritten_;
};

}  // namespace accsh::runtime
