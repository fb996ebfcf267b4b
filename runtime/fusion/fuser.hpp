// What fusion needs from the stages above the runtime.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/code.hpp"
#include "support/fusion.hpp"
#include "support/futures.hpp"

namespace accsh::runtime {

class Fuser {
 public:
  virtual ~Fuser() = default;

  [[nodiscard]] virtual bool is_on() const = 0;
  /// For tests: whatever recurs and can be fused is, however small.
  [[nodiscard]] virtual bool is_eager() const = 0;
  [[nodiscard]] virtual bool has_checks() const = 0;
  [[nodiscard]] virtual std::unique_ptr<LaunchSummary> summarize(const LaunchPattern& pattern) = 0;
  /// A block is `dead` if what the trace stores there is likely to be overwritten unread. Throws a
  /// `FusionObstacle`.
  [[nodiscard]] virtual std::unique_ptr<Fusion> fuse(std::span<const TracedLaunch> trace,
                                                     const std::vector<bool>& dead) = 0;
  [[nodiscard]] virtual KernelCode compile(Fusion& fusion, int architecture) = 0;
  /// A kernel like that one, which computes some of its arguments from results on the device; or null.
  [[nodiscard]] virtual const KernelInfo* computing(const KernelInfo& kernel,
                                                    const std::vector<ComputedArgument>& arguments) = 0;
  /// For `--info`.
  virtual void remark(Location where, const std::string& text) = 0;
};

}  // namespace accsh::runtime
