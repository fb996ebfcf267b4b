#include "runtime/gpu/copier.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

namespace accsh::runtime::gpu {
namespace {

constexpr std::uint64_t share_bytes = 64ULL << 10;

/// Less would not repay waking the threads.
constexpr std::size_t fewest_shares = 16;

/// More would only wait for the memory.
constexpr unsigned most_threads = 12;

/// Where a share of the bytes begins.
struct Cut {
  std::size_t move;
  std::uint64_t offset;
};

std::vector<Cut> cut_into_shares(std::span<const Move> moves) {
  std::vector<Cut> cuts;
  std::uint64_t offset = 0;
  for (std::size_t index = 0; index < moves.size(); ++index) {
    for (; offset < moves[index].bytes; offset += share_bytes) cuts.push_back({index, offset});
    offset -= moves[index].bytes;
  }
  return cuts;
}

void copy_share(std::span<const Move> moves, Cut cut) {
  for (std::uint64_t left = share_bytes; left != 0 && cut.move < moves.size(); cut = {cut.move + 1, 0}) {
    const Move& move = moves[cut.move];
    const std::uint64_t bytes = std::min(left, move.bytes - cut.offset);
    std::memcpy(static_cast<std::byte*>(move.to) + cut.offset,
                static_cast<const std::byte*>(move.from) + cut.offset, bytes);
    left -= bytes;
  }
}

}  // namespace

void Copier::copy(std::span<const Move> moves) {
  const std::vector<Cut> cuts = cut_into_shares(moves);
  if (cuts.size() >= fewest_shares) {
    if (pool_ == nullptr)
      pool_ = std::make_unique<GangPool>(runtime_, std::min(usable_cores(), most_threads));
    const std::function<void(Thread&)> share = [&](Thread& thread) {
      copy_share(moves, cuts[thread.gang.index[0]]);
    };
    Thread caller(runtime_);
    if (pool_->run(caller, {share, nullptr, {static_cast<std::uint32_t>(cuts.size()), 1, 1}})) return;
  }
  for (const Cut& cut : cuts) copy_share(moves, cut);
}

}  // namespace accsh::runtime::gpu
