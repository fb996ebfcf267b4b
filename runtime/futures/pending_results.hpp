// The results of one device's reductions that the host has not waited for. Each keeps its slot until then.
#pragma once

#include <deque>
#include <memory>
#include <set>
#include <utility>

#include "runtime/region.hpp"

namespace accsh::runtime {

struct PendingResult {
  Unit* unit = nullptr;
  Result place{};
  std::uint64_t number = 0;  ///< They count from 1, in the order of their launches.
  /// It is set by `PendingResults` alone, so at the same point of every run.
  std::optional<double> value;
};

class PendingResults {
 public:
  /// `result` is marked, and has a `float` or a `double`. If too many are pending, it waits for the oldest.
  std::shared_ptr<PendingResult> add(Unit& unit, const Result& result);

  /// Gives that one its value, and all before it. Throws the fault of a kernel.
  void await(Device& device, std::uint64_t number);

  /// For each launch, with the number of the latest result that it reads, or 0: whether the launches that are
  /// held back must go first. A trace is cut somewhere between a result and its reader. Once that is known to
  /// come, it is cut right after the result, so that the reader can be fused with the launches that feed it.
  [[nodiscard]] bool note_launch(const KernelInfo& kernel, std::uint64_t latest_result);

 private:
  /// The kernel that has made a result, and the next one.
  using Seam = std::pair<const KernelInfo*, const KernelInfo*>;

  std::deque<std::shared_ptr<PendingResult>> pending_;
  std::uint64_t count_ = 0, issued_ = 0, count_at_launch_ = 0;
  const KernelInfo* previous_ = nullptr;
  Seam seam_;  ///< After the latest result.
  std::set<Seam> cuts_;
};

}  // namespace accsh::runtime
