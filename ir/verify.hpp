// Checks the rules of the IR, so that a broken pass is an internal error and not wrong code.
#pragma once

#include "ir/program.hpp"

namespace accsh::ir {

/// Throws a `Fault` of the kind `internal` if types disagree or a jump has no target in `function.code()`.
void verify(const Function& function);

}  // namespace accsh::ir
