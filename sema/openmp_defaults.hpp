// What a `target` construct does with the variables that no clause names.
#pragma once

#include <vector>

#include "sema/clauses.hpp"

namespace accsh::sema {

/// The variables that `block` sets, or takes the address of, and does not declare.
std::vector<ir::Variable*> changed_outer_variables(const ir::Block& block);

/// Applies `defaultmap`, and maps the `lastprivate` variables of a combined `loop`, which may be null.
void map_unnamed_variables(Context& cx, const Clauses& clauses, const ir::Block& body,
                           const ir::LoopDirective* loop, ir::ComputeDirective& target);

}  // namespace accsh::sema
