#include "runtime/row_balance.hpp"

#include <bit>
#include <memory>

namespace accsh::runtime {

void RowBalance::launch(Thread& thread, Device& device, const LaunchRequest& request, const Launch& first,
                        const std::function<Launch(const KernelVariant&)>& prepare) {
  constexpr std::size_t most_matrices = 256;
  const std::tuple key(&first.kernel, request.outer_trips, request.largest_array);
  History unknown;
  History& history = matrices_.size() < most_matrices || matrices_.contains(key) ? matrices_[key] : unknown;
  const bool looks = &history != &unknown && std::has_single_bit(++history.launches);
  if (!looks && !history.has_long_rows)
    return device.launch(thread, prepare(in_phase(RowPhase::none, first.kernel, first.variant)));

  // There is a piece for each row, and for each cut in rows that share the largest array out.
  const auto rows = static_cast<std::uint64_t>(request.outer_trips);
  BlockRequest list;
  const auto with_list = [&](Launch launch) {
    launch.rows = rows;
    launch.pieces = 1 + rows + request.largest_array / shortest_piece;
    launch.list = list.block != nullptr ? list.block->base : 0;
    return launch;
  };
  for (const ScratchRequest& each : first.code.scratch)
    list.size += each.is_in_list() ? with_list(first).scratch_bytes(each) : 0;
  if (list.size == 0 || !device.allocate({&list, 1}, false, first.kernel.site))
    return device.launch(thread, first);
  const auto release = [&](Allocation* block) { device.release(*block); };
  const std::unique_ptr<Allocation, decltype(release)> owner(list.block, release);

  device.launch(thread, with_list(first));
  try {
    if (looks) history.has_long_rows = device.read_ticket(first.queue) != 0;
    if (!history.has_long_rows) return;
    for (const RowPhase phase : {RowPhase::pieces, RowPhase::long_rows})
      device.launch(thread, with_list(prepare(in_phase(phase, first.kernel, first.variant))));
  } catch (...) {
    device.reset_tickets(first.queue);
    throw;
  }
}

}  // namespace accsh::runtime
