// What a `target` construct does with the variables that no clause names.
#pragma once

#include <vector>

#include "sema/clauses.hpp"

namespace accsh::sema {

/// The variables that `block` sets, or takes the address of, and does not declare.
std::vector<ir::Variable*> changed_outer_variables(const ir::Block& block);

/// All that it uses and that has a name outside it.
std::vector<ir::Variable*> visible_variables(const Context& cx, const ir::Block& block);

/// The section that naming `variable` in a `private` clause would give.
ir::Section private_section(Context& cx, ir::Variable& variable, Location where);

/// Maps a scalar to the device and back, unless a clause maps it. Anything else is mapped so by default.
void map_result(Context& cx, ir::Variable& variable, ir::ComputeDirective& target);

/// Applies `defaultmap`, and maps the `lastprivate` variables of a combined `loop`, which may be null.
void map_unnamed_variables(Context& cx, const Clauses& clauses, const ir::Block& body,
                           const ir::LoopDirective* loop, ir::ComputeDirective& target);

}  // namespace accsh::sema
