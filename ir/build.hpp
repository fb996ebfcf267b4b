// Makes expressions. Constants fold here and nowhere else, so C's constant expressions use it too.
#pragma once

#include <optional>

#include "ir/expr.hpp"

namespace accsh::ir {

Expr integer(Scalar type, std::int64_t value);
Expr floating(Scalar type, long double value);
inline Expr i32(std::int64_t value) { return integer(Scalar::i32, value); }
inline Expr i64(std::int64_t value) { return integer(Scalar::i64, value); }

/// `value` in any scalar type, complex and pointer too.
Expr number(Scalar type, std::int64_t value);

Expr read(Variable* variable);
Expr address(Variable* variable);
Expr function_pointer(Function* function);
Expr handle(const void* description);
Expr query(Query what);
Expr load(Scalar type, Expr address, const Access& access);

/// The access of code that the compiler made, and knows to be in bounds and aligned.
inline Access trusted(Scalar type) { return {.align = align_of(type), .is_checked = false}; }

/// Negation, arithmetic and comparison. Complex operands are taken apart here, which reads them several
/// times: pass variables or constants. `site` is for an integer division that may fault.
Expr negate(Expr value);
Expr binary(Op op, Expr left, Expr right, const Site* site = nullptr);

/// Marks the floating-point sums and products at the top of a tree as `Uncontracted`.
Expr uncontracted(const Expr& value);

/// Between any two arithmetic types, complex too, and between pointers and any integer type.
Expr convert(Scalar type, Expr value);

/// The i32 0 or 1: whether a scalar of any type is not zero.
Expr truth(Expr value);
Expr select(Expr condition, Expr chosen, Expr other);

/// `!`, `&&` and `||` on scalars of any type, giving the i32 0 or 1.
Expr logical_not(Expr value);
Expr logical_and(Expr left, Expr right);
Expr logical_or(Expr left, Expr right);

Expr math(const Builtin* function, std::vector<Expr> arguments);
Expr complex(Expr real, Expr imaginary);
Expr real(Expr value);
Expr imaginary(Expr value);

Expr offset(Expr pointer, Expr bytes);
Expr accessible(Expr pointer, Expr bytes, bool for_writing);
Expr window(Expr pointer, Expr bytes);

/// `original` with other operands, folded again.
Expr with_operands(const Node& original, std::vector<Expr> operands);

/// The value of an integer or pointer constant.
std::optional<std::int64_t> constant_of(const Expr& expr);

/// Whether two trees compute the same; the sites in them may differ.
bool same(const Expr& a, const Expr& b);

}  // namespace accsh::ir
