// `--trap-nan`: tests of floating-point operations, put into planned code.
#pragma once

#include "plan/code.hpp"

namespace accsh::plan {

/// Whether a node is an operation that could make a NaN or an infinity from finite operands.
bool is_trapped(const ir::Node& node);

/// Whether the result cannot be finite unless that operand is.
bool passes_on(const ir::Node& node, std::size_t operand);

/// Makes `code` fault at the first operation that gives a NaN or an infinity from finite operands. It leaves
/// out the loops whose counters are `flagged`: see cpu/nan_flags.hpp.
void add_nan_traps(Block& code, const ir::Builtin& trap, ir::Arena& arena, const VariableSet& flagged = {});

}  // namespace accsh::plan
