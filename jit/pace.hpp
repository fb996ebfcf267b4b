// Estimates how long code runs, so that polls of the alarm go only where they are needed.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>

#include "jit/closure.hpp"

namespace accsh::jit {

/// About how many operations may pass between two polls: well under a millisecond of a CPU's time.
constexpr std::uint64_t work_between_polls = 1 << 18;

struct Work {
  /// Operations, up to `work_between_polls`. Those of inner loops and calls that are not bounded are left
  /// out.
  std::uint64_t amount = 0;
  bool is_bounded = true;  ///< It always ends within that amount, and so has no poll.

  Work& operator+=(const Work& more);
};

class Pace {
 public:
  explicit Pace(const Closure& closure);

  /// These take code of the function that is given.
  [[nodiscard]] Work of_turn(const ir::Loop& loop, const ir::Function& function);
  [[nodiscard]] Work of(const ir::For& loop, const ir::Function& function);
  [[nodiscard]] Work of(const ir::Block& block, const ir::Function& function);

  /// Of the function that is called.
  [[nodiscard]] Work of(const ir::Call& call);

  /// Whether a label begins a loop that is made of jumps.
  [[nodiscard]] bool repeats(const ir::Label& label, const ir::Function& function) const;

 private:
  struct Known {
    const ir::Block* code;
    std::set<std::uint32_t> repeating_labels;
    std::optional<Work> work;
  };

  Work of(const ir::Stmt& stmt, const ir::Function& function);

  std::unordered_map<const ir::Function*, Known> functions_;
  unsigned depth_ = 0;
};

}  // namespace accsh::jit
