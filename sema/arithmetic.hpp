// C's operators on values: those that neither assign nor choose what to evaluate.
#pragma once

#include "sema/operand.hpp"

namespace accsh::sema {

/// Any binary operator but `&&`, `||` and the comma. A division by zero will name `divisor`, if it is given.
Value apply(Context& cx, grammar::BinaryOp op, const Value& left, const Value& right, Location where,
            const grammar::Expr* divisor = nullptr);

/// `+`, `-`, `~` and `!`.
Value apply(Context& cx, grammar::UnaryOp op, const Value& operand, Location where);

/// `pointer + index`.
Value advance(const Value& pointer, const Value& index, Location where);

}  // namespace accsh::sema
