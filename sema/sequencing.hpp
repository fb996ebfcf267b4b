// The operators that assign, or that settle what is evaluated and when.
#pragma once

#include "sema/operand.hpp"

namespace accsh::sema {

Operand lower_binary(Context& cx, const grammar::Binary& binary, Use use);
Operand lower_conditional(Context& cx, const grammar::Conditional& choice, Location where, Use use);
Operand lower_assignment(Context& cx, const grammar::Assign& assign, Location where, Use use);
Operand lower_increment(Context& cx, const grammar::Unary& unary, Location where, Use use);

/// An lvalue that may be assigned.
Operand lower_target(Context& cx, const grammar::Expr& expr);

/// The value that `x op= right`, or `++x` and its like, would store in an `x` of `type` that holds `old`.
Value compounded(Context& cx, const grammar::Assign& assign, const Value& old, const Value& right,
                 const Type* type, Location where);
Value incremented(Context& cx, grammar::UnaryOp op, const Value& old, const Type* type, Location where);

bool is_increment(grammar::UnaryOp op);
bool is_postfix(grammar::UnaryOp op);

}  // namespace accsh::sema
