// Checks the rules of the IR, so that a broken pass is an internal error and not wrong code.
#pragma once

#include "ir/program.hpp"

namespace accsh::ir {

/// Throws a `Fault` of the kind `internal`, which names `origin`, if types disagree or a jump has no target.
void verify(const Block& code, std::string_view origin);

/// The same for `function.code()`, which must also be fit for a back end.
void verify(const Function& function);

}  // namespace accsh::ir
