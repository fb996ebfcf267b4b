// `--trap-nan`: tests of floating-point operations, put into planned code.
#pragma once

#include "plan/code.hpp"

namespace accsh::plan {

/// Makes `code` fault at the first operation that gives a NaN or an infinity from finite operands.
void add_nan_traps(Block& code, const ir::Builtin& trap, ir::Arena& arena);

}  // namespace accsh::plan
