// The copies that each thread of a host team has of private and reduced variables, and each task.
#pragma once

#include "plan/reductions/expand.hpp"

namespace accsh::plan {

/// What a task's `firstprivate` variables held when it was made: the value of a scalar, or else where a copy
/// is.
using Snapshots = std::map<const Variable*, Expr>;

class ThreadCopies {
 public:
  /// Emits a copy of each variable in the clauses of the two directives, and makes `users` refer to it.
  ThreadCopies(const Context& context, const ir::ComputeDirective& construct, const ir::LoopDirective& loop,
               Block& users, Emitter& out, const Snapshots* of_task = nullptr);

  /// Folds the partial results into the originals: in the order of the threads' numbers, or a task's under a
  /// lock.
  void emit_reductions(Emitter& out) const;

  /// Gives the originals of `lastprivate` variables the values of this thread's copies.
  [[nodiscard]] const Block& last_values() const { return last_values_; }

  /// For `lastprivate(conditional:)`: makes `body` note when it sets such a copy, as `iteration`, which need
  /// only
  /// order the threads' iterations. The original then gets the value of the thread that did so last.
  void note_assignments(Block& body, const Expr& iteration, Emitter& out);
  void emit_conditional_values(Emitter& out) const;

 private:
  struct Conditional {
    Variable* original;
    Variable* own;
    Variable* set_at = nullptr;
  };

  void copy(const ir::Section& section, bool is_first, bool is_last, Block& users, Emitter& out);

  const Context& context_;
  const Snapshots* snapshots_;
  std::vector<Partial> partials_;
  Block last_values_;
  std::vector<Conditional> conditionals_;
};

/// The argument that stands for a critical section.
inline Expr critical_named(std::string_view name) { return bytes(ir::TeamDirective::lock_number(name)); }

}  // namespace accsh::plan
