// Whether the value of a scalar can still be read.
#pragma once

#include <functional>

#include "plan/code.hpp"

namespace accsh::plan {

/// Says which variables are read after some piece of code, before they are set again.
using LiveSet = std::function<bool(Variable*)>;

/// Whether `block` may read the value that `variable` has on entry, or pass it on where `is_live_at_end`.
/// A jump out of the block counts as its end, and taking the variable's address as reading it. What is
/// called may read a global.
bool is_live_before(const Block& block, Variable* variable, bool is_live_at_end);

/// The same for the value that `variable` has when `stmt`, at any depth of `block`, has ended.
bool is_live_after(const Block& block, const Stmt& stmt, Variable* variable, bool is_live_at_end);

}  // namespace accsh::plan
