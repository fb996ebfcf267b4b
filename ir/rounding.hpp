// Where an expression is not rounded operation by operation. The interpreter and the compiler both ask here,
// so their results have the same bits.
#pragma once

#include <optional>

#include "ir/expr.hpp"

namespace accsh::ir {

/// Which operand of a sum or difference is a product that a CPU kernel fuses with it, rounding once.
std::optional<std::size_t> fused_operand(const Node& node);

/// Whether it is `pow(x, 2)`, which is computed as `x * x`.
bool is_square(const Node& node);

/// Whether a math function has one right result, which every implementation of it gives.
bool is_exact(const Builtin& function);

}  // namespace accsh::ir
