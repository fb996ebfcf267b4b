#include "engine/written_data.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>

namespace accsh::engine {
namespace {

/// A larger piece is not searched for pointers, and more than so many are forgotten. That costs only advice.
constexpr std::uint64_t largest_holder = 4096;
constexpr std::size_t most_known = 1 << 16;

/// How far a pointer may lie outside its array, as one for indices from 1 does.
constexpr std::uint64_t most_stray_bytes = 128;

/// `u` and `x` for `grids[k].u->x`.
std::vector<std::string_view> members_in(std::string_view reference) {
  std::vector<std::string_view> members;
  int depth = 0;
  for (std::size_t at = 0; at < reference.size(); ++at) {
    depth += reference[at] == '[' ? 1 : reference[at] == ']' ? -1 : 0;
    if (depth != 0 || (reference[at] != '.' && reference[at] != '>')) continue;
    const std::string_view rest = reference.substr(at + 1);
    members.emplace_back(rest.begin(), std::ranges::find_if(rest, [](unsigned char c) {
                           return std::isalnum(c) == 0 && c != '_';
                         }));
  }
  return members;
}

}  // namespace

void WrittenData::note_transfer(const runtime::Activity& transfer) {
  if (pointers_.size() > most_known || blocks_.size() > most_known) *this = {};
  for (const runtime::Piece& piece : transfer.pieces) {
    if (piece.block != nullptr) note_block(*piece.block);
    if (transfer.what != runtime::Activity::What::upload) continue;
    const Address end = piece.device + piece.size;
    forget_pointers(piece.device, end);
    if (piece.size > largest_holder) continue;
    for (Address holder = runtime::align_up(piece.device, sizeof holder); holder + sizeof holder <= end;
         holder += sizeof holder) {
      std::memcpy(&pointers_[holder], reinterpret_cast<const void*>(piece.host + (holder - piece.device)),
                  sizeof holder);
    }
  }
}

void WrittenData::note_block(const runtime::Allocation& block) {
  const Address end = block.base + block.extent();
  auto first = blocks_.lower_bound(block.base);
  if (first != blocks_.begin() && std::prev(first)->second.end > block.base) --first;
  blocks_.erase(first, blocks_.lower_bound(end));
  blocks_[block.base] = {end, block.section_offset};
}

void WrittenData::forget_pointers(Address low, Address high) {
  pointers_.erase(pointers_.lower_bound(low), pointers_.lower_bound(high));
}

std::vector<WrittenData::Range> WrittenData::note_launch(const runtime::Launch& launch) {
  const KernelAccesses& accesses = launch.code.accesses;
  std::vector<Range> found;
  if (accesses.written.is_anywhere) found.emplace_back();
  for (const AccessPath& path : accesses.written.paths) {
    const runtime::Pointer argument = launch.arguments[path.argument].pointer;
    const runtime::Bounds& block = *argument.bounds;
    follow(argument.address,
           {block.base, block.base + block.size, !accesses.written_at_large.paths.contains(path)}, path.loads,
           found);
  }
  if (!accesses.stores_pointers) return found;

  // It could change a pointer before it follows it.
  if (std::ranges::any_of(accesses.written.paths, [](const AccessPath& path) { return !path.loads.empty(); }))
    found = {Range{}};
  for (const Range& range : found) forget_pointers(range.low, range.high);
  return found;
}

void WrittenData::follow(Address pointer, Range block, std::span<const std::optional<std::int64_t>> loads,
                         std::vector<Range>& found) const {
  if (loads.empty()) return found.push_back(block);
  // With no offset, the pointer may lie anywhere in the block, as in an array of structs.
  const Address first = loads.front() ? pointer + static_cast<std::uint64_t>(*loads.front())
                                      : runtime::align_up(block.low, sizeof first);
  const Address end = loads.front() ? first + sizeof first : block.high;
  for (Address holder = first; holder + sizeof holder <= end; holder += sizeof holder) {
    const auto value = pointers_.find(holder);
    if (value == pointers_.end() || found.size() > largest_holder) return found.push_back({});
    std::vector<Range> targets = blocks_behind(value->second);
    // Nothing is known of what a block holds that no transfer has named, and no advice is about it.
    if (targets.empty() && loads.size() > 1 && loads.front()) targets.emplace_back();
    for (Range& target : targets) {
      target.has_only_members = block.has_only_members;
      follow(value->second, target, loads.subspan(1), found);
    }
  }
}

std::vector<WrittenData::Range> WrittenData::blocks_behind(Address pointer) const {
  std::vector<Range> blocks;
  const auto after = blocks_.upper_bound(pointer);
  if (after != blocks_.begin() && pointer <= std::prev(after)->second.end) {
    blocks.push_back({std::prev(after)->first, std::prev(after)->second.end});
    if (pointer == blocks.front().low) return blocks;
  }
  // A section may begin far into its array.
  for (auto block = after; block != blocks_.end(); ++block) {
    if (block->first - pointer <= block->second.section_offset + most_stray_bytes)
      blocks.push_back({block->first, block->second.end});
  }
  return blocks;
}

bool may_share_bytes(std::string_view one, std::string_view other) {
  const std::vector<std::string_view> some = members_in(one), others = members_in(other);
  return some.empty() || others.empty() || std::ranges::count(some, others.back()) != 0 ||
         std::ranges::count(others, some.back()) != 0;
}

}  // namespace accsh::engine
