// Checks and lowers expressions. Their side effects become statements; the rest stays a tree.
#pragma once

#include "sema/operand.hpp"

namespace accsh::sema {

Operand lower(Context& cx, const grammar::Expr& expr, Use use = Use::value);
Value lower_value(Context& cx, const grammar::Expr& expr);

/// An integer that is not zero if the condition holds.
ir::Expr lower_condition(Context& cx, const grammar::Expr& expr);

/// These take an expression of an integer type; `what` names it in a message. The first gives an i64.
ir::Expr lower_integer(Context& cx, const grammar::Expr& expr, std::string_view what);
Value lower_constant(Context& cx, const grammar::Expr& expr, std::string_view what);
std::int64_t constant_value(Context& cx, const grammar::Expr& expr, std::string_view what);

/// For the sake of its type: nothing is emitted, unless the type needs it for a size.
Operand lower_unevaluated(Context& cx, const grammar::Expr& expr);

/// The read-only array that holds a string and its final zero.
Operand string_operand(Context& cx, const grammar::StringLiteral& literal,
                       const grammar::Expr* syntax = nullptr);

/// Like `path_to_member`, but it throws if `type` has no such member.
std::vector<const ir::Member*> find_member(const Type* type, grammar::Name name);

}  // namespace accsh::sema
