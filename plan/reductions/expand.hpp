// Reduction expansion: a partial result for each thread, and how those are folded.
//
//     for i <reduction(+:s)> s += a[i];    =>    p = 0; for i p += a[i]; p = fold + of p; s += p;
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// A partial result, and the variable or the memory that it is to be folded into.
struct Partial {
  Reduced what;
  Variable* variable = nullptr;
  Variable* target = nullptr;  ///< For a scalar the variable itself; else a register with the address.

  [[nodiscard]] bool is_scalar() const { return variable->scalar != Scalar::none; }
};

/// The code that accumulates into partial results. Its scalars are replaced all at once, by `finish`.
struct PartialUsers {
  explicit PartialUsers(Block& block) : code(block) {}
  void finish();

  Block& code;
  VariableMap scalars;
};

/// Makes `users` accumulate into a new partial result, which `out` sets to the operator's identity.
Partial begin_partial(const ir::Reduction& reduction, PartialUsers& users, bool is_per_thread, Emitter& out);

/// Folds it across the threads at `levels`, and then into its target.
void finish_partial(const Partial& partial, Levels levels, Emitter& out);

/// Adds to `kernel.reductions` what crosses gangs. Gives the variables of the host that get a result.
VariableSet expand_reductions(const Context& context, Region& region, Kernel& kernel);

}  // namespace accsh::plan
