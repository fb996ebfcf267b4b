// Estimates how long code runs, so that polls of the alarm go only where they are needed.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "analysis/cost.hpp"
#include "jit/closure.hpp"

namespace accsh::jit {

using analysis::Work;

/// About how many operations may pass between two polls: well under a millisecond of a CPU's time.
constexpr std::uint64_t work_between_polls = 1 << 18;

/// Code whose `Work` is bounded needs no poll.
class SafepointCosts {
 public:
  explicit SafepointCosts(const Closure& closure);

  [[nodiscard]] Work of(const ir::Block& block) const { return analysis::work_of(block, model()); }
  [[nodiscard]] Work of_turn(const ir::Loop& loop) const { return analysis::work_of_turn(loop, model()); }
  [[nodiscard]] Work of_turn(const ir::For& loop) const { return analysis::work_of_turn(loop, model()); }
  [[nodiscard]] Work of(const ir::For& loop) const;
  /// Of the function that is called.
  [[nodiscard]] Work of(const ir::Call& call) const;

  /// Whether a label begins a loop that is made of jumps.
  [[nodiscard]] bool repeats(const ir::Label& label) const { return repeating_.contains(&label); }

 private:
  [[nodiscard]] analysis::WorkModel model() const;
  [[nodiscard]] Work beside_operands(const ir::Stmt& stmt) const;

  std::unordered_map<const ir::Function*, Work> functions_;
  std::unordered_set<const ir::Label*> repeating_;
};

}  // namespace accsh::jit
