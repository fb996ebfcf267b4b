// Makes the version of a function that `--check` runs.
#pragma once

#include "check/state.hpp"
#include "ir/program.hpp"

namespace accsh::check {

/// A copy that calls a hook at each access, keeps a mark beside each register that may not have been set, and
/// has hooks in the place of the plan's marks. It shares the variables of `function`.
const ir::Function& instrument(const ir::Function& function, State& state, ir::Arena& arena);

}  // namespace accsh::check
