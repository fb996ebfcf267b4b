#include "runtime/gpu/ferry.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <vector>

namespace accsh::runtime::gpu {
namespace {

/// Less goes as quickly through staging.
constexpr std::uint64_t smallest_convoy = 256ULL << 10;

/// Longer pieces repay a call of the driver each, or a pass of the host's threads.
constexpr std::uint64_t longest_piece = 128ULL << 10;

/// No more is pinned than this many times the bytes that move.
constexpr std::uint64_t most_pinned_per_byte = 16;

/// Parcels end at multiples of this on the host, so even a few rows keep many warps busy.
constexpr std::uint64_t longest_parcel = 4096;

constexpr std::uint32_t warp_size = 32, warps_per_block = 8;

std::vector<Parcel> cut_into_parcels(const Convoy& convoy) {
  std::vector<Parcel> parcels;
  parcels.reserve(convoy.pieces.size() + convoy.bytes / longest_parcel);
  for (const Piece& piece : convoy.pieces) {
    const Address end = piece.host + piece.size;
    for (Address start = piece.host; start < end; start += parcels.back().bytes) {
      const Address stop = std::min(end, align_up(start + 1, longest_parcel));
      parcels.push_back({start, piece.device + (start - piece.host), stop - start});
    }
  }
  return parcels;
}

}  // namespace

// The lanes of a warp take 16 bytes each, in step with the 128-byte lines of the host, as the link carries
// those best. The bytes before the first and after the last whole 16 are taken by half the lanes each.
static_assert(sizeof(Parcel) == 24 && sizeof(Crossing) == 24);
const std::string_view ferry_kernel = R"(.version 7.0
.target sm_52
.address_size 64

.visible .entry accsh_ferry(.param .align 8 .b8 crossing[24]) {
  .reg .pred %is_upload, %skips, %is_head;
  .reg .b32 %block, %warps, %warp, %lane32, %word<4>;
  .reg .b64 %parcel, %count, %index, %lane, %host, %device, %end, %first, %last;
  .reg .b64 %at, %stop, %from_shift, %to_shift, %from, %to, %any;

  mov.u32 %block, %ctaid.x;
  mov.u32 %warps, %ntid.y;
  mov.u32 %warp, %tid.y;
  mov.u32 %lane32, %tid.x;
  cvt.u64.u32 %lane, %lane32;
  cvt.u64.u32 %index, %warp;
  mad.wide.u32 %index, %block, %warps, %index;
  ld.param.u64 %count, [crossing + 8];
  setp.ge.u64 %skips, %index, %count;
  @%skips bra done;

  ld.param.u64 %parcel, [crossing];
  mad.lo.u64 %parcel, %index, 24, %parcel;
  ld.global.u64 %host, [%parcel];
  ld.global.u64 %device, [%parcel + 8];
  ld.global.u64 %end, [%parcel + 16];
  add.u64 %end, %end, %host;

  // Places are host addresses, to which each side adds its shift.
  ld.param.u64 %any, [crossing + 16];
  setp.ne.u64 %is_upload, %any, 0;
  sub.u64 %any, %device, %host;
  selp.b64 %from_shift, 0, %any, %is_upload;
  selp.b64 %to_shift, %any, 0, %is_upload;

  add.u64 %first, %host, 15;
  and.b64 %first, %first, -16;
  min.u64 %first, %first, %end;
  and.b64 %last, %end, -16;
  max.u64 %last, %last, %first;

  setp.lt.u64 %is_head, %lane, 16;
  selp.b64 %at, %host, %last, %is_head;
  selp.b64 %stop, %first, %end, %is_head;
  and.b64 %any, %lane, 15;
  add.u64 %at, %at, %any;
  setp.ge.u64 %skips, %at, %stop;
  add.u64 %from, %at, %from_shift;
  add.u64 %to, %at, %to_shift;
  @!%skips ld.global.u8 %word0, [%from];
  @!%skips st.global.u8 [%to], %word0;

  and.b64 %at, %first, -128;
  mad.lo.u64 %at, %lane, 16, %at;
next:
  setp.ge.u64 %skips, %at, %last;
  @%skips bra done;
  setp.lt.u64 %skips, %at, %first;
  add.u64 %from, %at, %from_shift;
  add.u64 %to, %at, %to_shift;
  @!%skips ld.global.v4.u32 {%word0, %word1, %word2, %word3}, [%from];
  @!%skips st.global.v4.u32 [%to], {%word0, %word1, %word2, %word3};
  add.u64 %at, %at, 512;
  bra next;
done:
  ret;
}
)";

Ferry::~Ferry() {
  const Current current(card_);
  if (module_ != nullptr) card_.driver.unload_module(module_);
}

bool Ferry::accepts(const Convoy& convoy) {
  if (convoy.bytes < smallest_convoy) return false;
  std::optional<Manifest>& manifest = Blocks::manifest_of(convoy);
  if (!manifest) manifest = draw_up(convoy);
  return manifest->count != 0;
}

Manifest Ferry::draw_up(const Convoy& convoy) {
  if (convoy.bytes / convoy.pieces.size() > longest_piece) return {};
  if (card_.attribute(cuda::reaches_pinned_at_host_address) == 0 || !pin(convoy)) return {};
  load_kernel();
  const std::vector<Parcel> parcels = cut_into_parcels(convoy);
  const std::uint64_t bytes = parcels.size() * sizeof(Parcel);
  const Extent extent = pool_.take(bytes);
  if (extent.address == 0) return {};
  mover_.upload(extent.address, parcels.data(), bytes, streams_.setup());
  const auto [lowest, highest] = std::ranges::minmax(parcels, {}, &Parcel::host);
  return {extent, parcels.size(), lowest.host, highest.host + highest.bytes};
}

bool Ferry::pin(const Convoy& convoy) {
  std::map<Address, Pages> needed;
  Pages latest;
  for (const Piece& piece : convoy.pieces) {
    if (latest.holds(piece.host)) continue;
    latest = memory_.pages_around(*piece.owner);
    needed.emplace(latest.start, latest);
  }
  std::uint64_t new_bytes = 0;
  for (const auto& [start, pages] : needed) new_bytes += pins_.has(start) ? 0 : pages.bytes;
  return new_bytes <= most_pinned_per_byte * convoy.bytes &&
         std::ranges::all_of(needed, [&](const auto& pages) { return pins_.pin(card_, pages.second); });
}

void Ferry::load_kernel() {
  if (kernel_ != nullptr) return;
  const CudaDriver& driver = card_.driver;
  if (module_ == nullptr)
    card_.check(driver.load_module(&module_, ferry_kernel.data(), 0, nullptr, nullptr), "load a kernel");
  card_.check(driver.find_function(&kernel_, module_, "accsh_ferry"), "find a kernel");
}

void Ferry::carry(Direction direction, const Convoy& convoy, Stream& stream, bool is_async) {
  const Manifest& manifest = *Blocks::manifest_of(convoy);
  const bool is_upload = direction == Direction::upload;
  streams_.settle_writers(manifest.low, manifest.high, true);

  auto words = std::bit_cast<std::array<std::uint64_t, 3>>(
      Crossing{manifest.parcels.address, manifest.count, is_upload ? 1U : 0U});
  const auto blocks = static_cast<std::uint32_t>((manifest.count - 1) / warps_per_block + 1);
  const KernelCall call{kernel_, {blocks, 1, 1}, warp_size, warps_per_block, words.size()};
  call.launch(card_, words.data(), stream.use());

  Completion completion;
  if (!is_upload) completion = {.low = manifest.low, .high = manifest.high};
  // Synchronous work ends before the script can free anything.
  if (is_async) {
    for (const Piece& piece : convoy.pieces) completion.holds.push_back(piece.owner);
  }
  streams_.complete_later(stream, std::move(completion));
  // The program may change its data as soon as a synchronous clause has been carried out.
  if (is_upload && !is_async) streams_.settle(stream);
}

}  // namespace accsh::runtime::gpu
