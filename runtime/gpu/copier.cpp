#include "runtime/gpu/copier.hpp"

#include <emmintrin.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <tuple>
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

/// Whole lines go round the cache: they need not be read first, and the link is slow to take them from a
/// core.
void stream_bytes(std::byte* to, const std::byte* from, std::uint64_t bytes) {
  constexpr std::uint64_t line = 64, fewest_lines = 16;
  std::uint64_t done = 0;
  if (bytes >= fewest_lines * line) {
    done = -reinterpret_cast<Address>(to) % line;
    std::memcpy(to, from, done);
    for (const std::uint64_t end = bytes - (bytes - done) % line; done < end; done += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
    }
  }
  std::memcpy(to + done, from + done, bytes - done);
}

void copy_share(std::span<const Move> moves, Cut cut) {
  for (std::uint64_t left = share_bytes; left != 0 && cut.move < moves.size(); cut = {cut.move + 1, 0}) {
    const Move& move = moves[cut.move];
    const std::uint64_t bytes = std::min(left, move.bytes - cut.offset);
    stream_bytes(static_cast<std::byte*>(move.to) + cut.offset,
                 static_cast<const std::byte*>(move.from) + cut.offset, bytes);
    left -= bytes;
  }
  _mm_sfence();
}

}  // namespace

void Copier::copy(std::span<const Move> moves) {
  const std::vector<Cut> cuts = cut_into_shares(moves);
  if (cuts.size() < fewest_shares) {
    for (const auto& [to, from, bytes] : moves) std::memcpy(to, from, bytes);
    return;
  }
  if (pool_ == nullptr) pool_ = std::make_unique<GangPool>(runtime_, std::min(usable_cores(), most_threads));
  const std::function<void(Thread&)> share = [&](Thread& thread) {
    copy_share(moves, cuts[thread.gang.index[0]]);
  };
  Thread caller(runtime_);
  // The pool is never in use, as a device serves one thread at a time.
  std::ignore = pool_->run(caller, {share, nullptr, {static_cast<std::uint32_t>(cuts.size()), 1, 1}});
}

}  // namespace accsh::runtime::gpu
