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
constexpr unsigned most_threads = 16;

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
  run(cuts.size(), [&](std::size_t share) { copy_share(moves, cuts[share]); });
}

void Copier::touch(Address start, std::uint64_t bytes) {
  constexpr std::uint64_t page = 4096, huge_page = 2ULL << 20;
  const Address first = start / huge_page * huge_page, end = start + bytes;
  run((end - first + huge_page - 1) / huge_page, [&](std::size_t share) {
    const Address low = first + share * huge_page, high = std::min(end, low + huge_page);
    for (Address place = std::max(start, low); place < high; place = align_up(place + 1, page))
      __atomic_fetch_or(reinterpret_cast<volatile char*>(place), 0, __ATOMIC_RELAXED);
  });
}

void Copier::run(std::size_t shares, const std::function<void(std::size_t)>& work) {
  if (pool_ == nullptr) pool_ = std::make_unique<GangPool>(runtime_, std::min(usable_cores(), most_threads));
  const std::function<void(Thread&)> share = [&](Thread& thread) {
    work(static_cast<std::size_t>(thread.gang.index[0]));
  };
  Thread caller(runtime_);
  // The pool is never in use, as a device serves one thread at a time.
  std::ignore = pool_->run(caller, {share, nullptr, {static_cast<std::uint32_t>(shares), 1, 1}});
}

}  // namespace accsh::runtime::gpu
