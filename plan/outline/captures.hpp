// Variable capture: decides how each variable of the host reaches a kernel, and emits the host's side of
// that.
//
//     a[i] = x;  sum += a[i];    =>    a'[i] = x';  *sum' += a'[i];      with a' = translate(a), x' = x, ...
#pragma once

#include "plan/outline/deep_copy.hpp"

namespace accsh::plan {

/// Gives the region the copies that its `private` and `firstprivate` clauses ask for.
void apply_private_clauses(const Context& context, Region& region, Emitter& host);

/// Gives each variable in memory one home for the whole of a `kernels` region: those that it uses with no
/// clause, and its own `objects`.
void map_region_data(const Context& context, const Region& region, const std::vector<Variable*>& objects,
                     Emitter& host);

struct Captured {
  Block afterwards;         ///< For the host to run when the region has ended.
  VariableMap host_copies;  ///< For a local that is loaded from device memory, the host's own variable.
};

/// Leaves the kernel with no free variables but temporaries of the host, which hold its arguments.
/// `results` are the scalars that get the result of a reduction.
Captured capture_variables(const Context& context, const Region& region, Kernel& kernel,
                           const VariableSet& results, Emitter& host);

}  // namespace accsh::plan
