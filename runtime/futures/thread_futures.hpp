// The futures that the variables of one thread's calls stand for. Each member is the builtin of its name in
// support/futures.hpp.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "runtime/futures/future.hpp"
#include "runtime/launch_shape.hpp"

namespace accsh::runtime {

class ThreadFutures {
 public:
  explicit ThreadFutures(std::size_t& depth) : depth_(depth) {}

  std::int64_t open(std::int64_t count);
  void close(std::int64_t first) { depth_ = static_cast<std::size_t>(first); }
  [[nodiscard]] Future& at(std::int64_t place) { return places_.at(static_cast<std::size_t>(place)).future; }
  void compute(Thread& thread, std::int64_t place, const Formula& formula, std::span<const Value> operands);
  void pass(std::int64_t result, std::span<const Value> arguments);
  [[nodiscard]] bool give_back(std::int64_t first, std::int64_t place);
  void bind(std::uint32_t argument, std::int64_t place) { bound_.emplace_back(argument, place); }

  /// As `Offload::launch`. The kernel computes the arguments that are bound, or else the host waits for them.
  void launch(Thread& thread, const KernelInfo& kernel, LaunchRequest request,
              std::span<const Value> arguments);

  /// Before the innermost region ends: makes futures of those of its results that were promised.
  void keep_promises(Thread& thread);

  /// After a fault: forgets what was passed or bound.
  void reset();

 private:
  struct Place {
    Future future;
    std::int64_t result = -1;  ///< In the first of a call: where its caller takes a future for the result.
  };

  std::vector<Place> places_;  ///< Those from `depth_` on are kept for their memory,
  std::size_t& depth_;
  std::size_t passed_ = 0;  ///< but for so many, which are the next call's.
  std::vector<std::pair<std::uint32_t, std::int64_t>> bound_;
  Future spare_;
};

}  // namespace accsh::runtime
