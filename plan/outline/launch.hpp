// The host's call of a kernel, and the parameters that the kernel takes from it.
#pragma once

#include <vector>

#include "plan/context.hpp"
#include "plan/kernel.hpp"
#include "plan/outline/lift_members.hpp"

namespace accsh::plan {

/// Makes a parameter of each variable that the kernel does not declare. What the host can compute beforehand,
/// such as trip counts and `range_tests`, it does, and passes too.
void emit_launch(const Context& context, const Region& region, Kernel& kernel, const VariableMap& host_copies,
                 const std::vector<Variable*>& range_tests, std::optional<GeneralVersion> general,
                 Emitter& host);

}  // namespace accsh::plan
