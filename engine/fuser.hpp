// Gives the runtime the plan's `fusion` pass.
#pragma once

#include <functional>
#include <string>

#include "runtime/fusion/fuser.hpp"

namespace accsh::engine {

class BackEnds;

class PlanFuser final : public runtime::Fuser {
 public:
  using Remark = std::function<void(Location, const std::string&)>;

  PlanFuser(BackEnds& back_ends, bool is_on, bool is_eager, Remark remark)
      : back_ends_(back_ends), is_on_(is_on), is_eager_(is_eager), remark_(std::move(remark)) {}

  [[nodiscard]] bool is_on() const override { return is_on_; }
  [[nodiscard]] bool is_eager() const override { return is_eager_; }
  [[nodiscard]] bool has_checks() const override;
  [[nodiscard]] std::unique_ptr<LaunchSummary> summarize(const LaunchPattern& pattern) override;
  [[nodiscard]] std::unique_ptr<Fusion> fuse(std::span<const TracedLaunch> trace,
                                             const std::vector<bool>& dead) override;
  [[nodiscard]] runtime::KernelCode compile(Fusion& fusion, int architecture) override;
  [[nodiscard]] const KernelInfo* computing(const KernelInfo& kernel,
                                            const std::vector<ComputedArgument>& arguments) override;
  void remark(Location where, const std::string& text) override { remark_(where, text); }

 private:
  BackEnds& back_ends_;
  bool is_on_, is_eager_;
  Remark remark_;
};

}  // namespace accsh::engine
