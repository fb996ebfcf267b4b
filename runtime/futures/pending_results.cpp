#include "runtime/futures/pending_results.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/offload.hpp"

namespace accsh::runtime {

std::shared_ptr<PendingResult> PendingResults::add(Unit& unit, const Result& result) {
  constexpr std::size_t most_pending = 48;
  auto added = pending_.emplace_back(std::make_shared<PendingResult>(&unit, result, ++count_));
  // The later half keeps the device busy.
  if (pending_.size() > most_pending) await(*unit.device, count_ - most_pending / 2);
  return added;
}

void PendingResults::await(Device& device, std::uint64_t number) {
  if (pending_.empty() || number < pending_.front()->number) return;
  const std::ranges::subrange due(pending_.begin(),
                                  std::ranges::upper_bound(pending_, number, {}, &PendingResult::number));
  issued_ = count_;
  device.wait_for_slots(
      [&] { return std::ranges::all_of(due, &Result::has_arrived, &PendingResult::place); });
  // In this order a loop gets the same slots in each round, and its graphs the same arguments.
  for (const auto& result : due | std::views::reverse) {
    const auto& value = *reinterpret_cast<const Value*>(result->place.slot->data());
    result->value = result->place.size == sizeof(float) ? value.f32 : value.f64;
    device.give_back_slot(*result->place.slot);
  }
  pending_.erase(due.begin(), due.end());
}

bool PendingResults::note_launch(const KernelInfo& kernel, std::uint64_t latest_result) {
  const KernelInfo* previous = std::exchange(previous_, &kernel);
  const bool is_next = std::exchange(count_at_launch_, count_) != count_;
  if (issued_ == count_) return false;
  if (is_next) seam_ = {previous, &kernel};
  const bool reads = latest_result > issued_;
  if (reads && !is_next) cuts_.insert(seam_);
  if (!reads && !(is_next && cuts_.contains(seam_))) return false;
  issued_ = count_;
  return true;
}

}  // namespace accsh::runtime
