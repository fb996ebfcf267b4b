#include "runtime/launch_footprint.hpp"

#include <cstring>

#include "runtime/present_table.hpp"

namespace accsh::runtime {
namespace {

constexpr std::size_t most_holders = 256;

std::optional<std::uint64_t> bits_in(std::span<const std::byte> image, std::uint64_t offset,
                                     std::uint32_t bytes) {
  if (offset > image.size() || bytes > image.size() - offset) return std::nullopt;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &image[offset], bytes);
  return bits;
}

}  // namespace

void LaunchFootprint::trace(const Launch& launch, const std::list<RowPack>& packs) {
  launch_ = &launch;
  packs_ = &packs;
  overwritten_.reset();
  holders_.clear();
  trace(launch.code.accesses.written, written_);
  trace(launch.code.accesses.read, read_);
  // The kernel could change a pointer before it follows it.
  const auto may_change = [&](const Allocation* holder) {
    return written_.is_anywhere || written_.has(holder);
  };
  if (!std::ranges::any_of(holders_, may_change)) return;
  const auto has_loads = [](const AccessPath& path) { return !path.loads.empty(); };
  written_.is_anywhere |= std::ranges::any_of(launch.code.accesses.written.paths, has_loads);
  read_.is_anywhere = true;
}

void LaunchFootprint::trace(const PathSet& paths, Blocks& blocks) {
  blocks.known.clear();
  blocks.is_anywhere = paths.is_anywhere;
  for (const AccessPath& path : paths.paths) {
    const Pointer argument = launch_->arguments[path.argument].pointer;
    follow(allocation_of(argument), argument.address, path.loads, blocks);
  }
}

void LaunchFootprint::follow(const Allocation* block, Address address,
                             std::span<const std::optional<std::int64_t>> loads, Blocks& blocks) {
  if (block == nullptr) return;  // Any use of the pointer is a fault.
  if (loads.empty()) {
    if (!blocks.has(block)) blocks.known.push_back(block);
    return;
  }
  const std::span<const std::byte> image = images_.image_of(block);
  const auto pack = std::ranges::find(*packs_, block, [](const RowPack& each) { return each.table->block; });
  const bool is_too_much = pack != packs_->end() ? loads.size() > 1 : image.size() > largest_unwatched;
  if (image.empty() || is_too_much || holders_.size() == most_holders) {
    blocks.is_anywhere = true;
    return;
  }
  holders_.push_back(block);
  if (pack != packs_->end()) return follow(pack->first_block(), 0, {}, blocks);
  const auto follow_at = [&](Address holder) {
    if (const auto value = bits_in(image, holder - block->base, sizeof(Address)))
      follow(device_.find(*value), *value, loads.subspan(1), blocks);
  };
  if (loads.front()) return follow_at(address + static_cast<std::uint64_t>(*loads.front()));
  for (Address holder = align_up(block->base, sizeof(Address)); holder < block->base + block->size;
       holder += sizeof(Address)) {
    follow_at(holder);
  }
}

const std::vector<KernelAccesses::Run>& LaunchFootprint::overwritten() {
  const auto& overwrites = launch_->code.accesses.overwrites;
  if (!overwritten_) overwritten_ = overwrites ? overwrites(*this) : std::vector<KernelAccesses::Run>();
  return *overwritten_;
}

std::int64_t LaunchFootprint::argument(std::uint32_t index) const {
  const Value& value = launch_->arguments[index];
  return launch_->kernel.arguments[index] == Scalar::ptr ? static_cast<std::int64_t>(value.pointer.address)
                                                         : value.integer;
}

std::optional<std::uint64_t> LaunchFootprint::load(std::uint64_t address, std::uint32_t bytes) const {
  const Allocation* block = device_.find(address);
  if (block == nullptr || written_.is_anywhere || written_.has(block)) return std::nullopt;
  return bits_in(images_.image_of(block), address - block->base, bytes);
}

}  // namespace accsh::runtime
