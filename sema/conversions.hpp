// Converts values from one C type to another: silently, as by assignment, or by a cast.
#pragma once

#include "sema/operand.hpp"

namespace accsh::sema {

bool is_null_constant(const Value& value);

/// Between scalar types that the caller has checked.
Value converted(Context& cx, const Value& value, const Type* type);

/// As by assignment (C11 6.5.16.1). `purpose` ends a message: "in this assignment".
Value assigned(Context& cx, const Value& value, const Type* type, Location where, std::string_view purpose);

Value cast(Context& cx, const Value& value, const Type* type, Location where);

/// The i32 0 or 1. Throws unless the value is a scalar.
ir::Expr truth_of(Context& cx, const Value& value, Location where);

/// Whether pointers to these two types mix with no warning.
bool similar_targets(const Type* a, const Type* b);

}  // namespace accsh::sema
