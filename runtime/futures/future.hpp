// A number that is a formula of results which are still on a device.
#pragma once

#include <memory>
#include <vector>

#include "runtime/futures/pending_results.hpp"
#include "support/futures.hpp"

namespace accsh::runtime {

class Future {
 public:
  struct Step {
    Term term;
    double number = 0;
    std::shared_ptr<PendingResult> result;
  };

  [[nodiscard]] bool empty() const { return steps_.empty(); }
  void clear() { steps_.clear(); }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

  /// These two extend it in postfix order. What has only known operands is computed at once.
  void append(Step step);
  void append(const Future& operand);

  /// Computes what has become known since.
  void simplify();
  [[nodiscard]] bool is_known() const {
    return steps_.size() == 1 && steps_[0].term.kind == Term::Kind::number;
  }

  /// Waits for the results that it needs, and so makes it known.
  double await(Thread& thread);

 private:
  std::vector<Step> steps_;
};

}  // namespace accsh::runtime
