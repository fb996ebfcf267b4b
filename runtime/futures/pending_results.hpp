// The results of one device's reductions that the host has not waited for. Each keeps its slot until then.
#pragma once

#include <deque>
#include <memory>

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

  /// For a launch that reads that one: whether launches that are held back may have yet to make it.
  [[nodiscard]] Launch::Reads note_reader(std::uint64_t number);

 private:
  std::deque<std::shared_ptr<PendingResult>> pending_;
  std::uint64_t count_ = 0, issued_ = 0;
};

}  // namespace accsh::runtime
