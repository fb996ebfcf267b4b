// Which conversions to integers let a pointer out. A back end notes such a pointer if it has strayed from its
// allocation, and analyses lose track of it.
#pragma once

#include "ir/expr.hpp"

namespace accsh::ir {

/// The pointer that `expr` turns into a 64-bit integer, or null.
Expr converted_pointer(const Expr& expr);

/// Whether no pointer could be made again from those that a node turns into integers: it takes their
/// difference, or tests their alignment.
bool forgets_pointers(const Node& node);

/// The pointer that such a node turns into that operand, or null.
Expr forgotten_pointer(const Node& node, const Expr& operand);

}  // namespace accsh::ir
