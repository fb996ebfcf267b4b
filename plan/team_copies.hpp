// The copies that each thread of a host team has of private and reduced variables.
#pragma once

#include "plan/reductions.hpp"

namespace accsh::plan {

class ThreadCopies {
 public:
  /// Emits a copy of each variable in the clauses of the two directives, and makes `users` refer to it.
  ThreadCopies(const Context& context, const ir::ComputeDirective& construct, const ir::LoopDirective& loop,
               Block& users, Emitter& out);

  /// Folds the partial results into the originals, in the order of the threads' numbers.
  void emit_reductions(Emitter& out) const;

  /// Gives the originals of `lastprivate` variables the values of this thread's copies.
  [[nodiscard]] const Block& last_values() const { return last_values_; }

 private:
  void copy(const ir::Section& section, bool is_first, bool is_last, Block& users, Emitter& out);

  const Context& context_;
  std::vector<Partial> partials_;
  Block last_values_;
};

}  // namespace accsh::plan
