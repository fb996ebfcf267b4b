// `_Float16` and `__int128`, which no register of the IR holds. Each is a struct to the later stages, and its
// arithmetic is spelled out here, with the library's functions of stdlib/emulated_numbers.cpp for what is
// long.
//
// A `_Float16` becomes a `float` when it is read, as with gcc on x86-64, and is rounded by a cast or an
// assignment. A constant is a nameless global, whose image later operations fold.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "sema/operand.hpp"

namespace accsh::sema {

/// A `float`, or an `__int128` that no later store can change.
Value read_emulated(Context& cx, const Operand& object, Location where);
void write_emulated(Context& cx, const Operand& target, const Value& value);

/// Between two numbers, of which at least one is emulated.
Value convert_emulated(Context& cx, const Value& value, const Type* type);

/// The words of an emulated constant, lowest first; none for any other value.
std::vector<Value> constant_words(const Value& value);

/// The usual arithmetic conversions, where one of the two is an `__int128`.
const Type* common_with_int128(const Context& cx, const Type* a, const Type* b);

/// Nothing if the other operand does not suit.
std::optional<Value> apply_to_int128(Context& cx, grammar::BinaryOp op, const Value& left, const Value& right,
                                     Location where);

/// For `__builtin_add_overflow` and its like, where one of the three types is an `__int128`: `left op right`
/// wrapped to `type`, and an i32 for whether that is the whole of it.
std::pair<Value, ir::Expr> apply_exactly(Context& cx, grammar::BinaryOp op, const Value& left,
                                         const Value& right, const Type* type, Location where);

/// An `__int128` as a `long`; any other value as it is.
Value as_index(Context& cx, const Value& value);

}  // namespace accsh::sema
