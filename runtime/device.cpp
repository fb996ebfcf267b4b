#include "runtime/device.hpp"

#include <algorithm>

namespace accsh::runtime {

std::uint64_t Launch::scratch_bytes(const ScratchRequest& request) const {
  using Owner = ScratchRequest::Owner;
  if (request.owner == Owner::ticket) return std::max<std::uint64_t>(request.bytes, sizeof(std::uint32_t));

  if (request.owner == Owner::row) return align_up(request.bytes * rows, 16);
  if (request.owner == Owner::piece) return align_up(request.bytes * pieces, 16);

  constexpr std::uint64_t too_many = 2 * Memory::largest_object;
  const auto each = request.bytes_argument < 0
                        ? request.bytes
                        : static_cast<std::uint64_t>(arguments[request.bytes_argument].integer);
  const std::uint32_t workers = request.owner == Owner::gang ? 1 : variant.workers;
  const std::uint32_t lanes = request.owner == Owner::thread ? variant.lanes : 1;
  std::uint64_t bytes = align_up(std::min(each, too_many), 16);
  for (const std::uint32_t factor : {workers, lanes, grid[0], grid[1], grid[2]}) {
    if (__builtin_mul_overflow(bytes, factor, &bytes) || bytes > too_many) return too_many;
  }
  return bytes;
}

bool Launch::needs_much_memory() const {
  constexpr std::uint64_t little = 16 << 20;
  return code.uses_heap || code.stack_bytes != 0 ||
         std::ranges::any_of(code.scratch,
                             [&](const ScratchRequest& request) { return scratch_bytes(request) > little; });
}

Activity Launch::activity(std::string_view device) const {
  return {
      .what = Activity::What::launch, .site = &kernel.site, .device = device, .queue = queue, .launch = this};
}

Activity transfer_activity(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site,
                           std::string_view device) {
  return {.what = direction == Direction::upload ? Activity::What::upload : Activity::What::download,
          .site = &site,
          .device = device,
          .queue = queue,
          .pieces = pieces};
}

std::uint64_t Device::set_aside(const Convoy& convoy) {
  for (const Piece& piece : convoy.pieces) release(*allocation_of({piece.device, piece.block}));
  return 0;
}

}  // namespace accsh::runtime
