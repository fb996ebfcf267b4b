// Gives variables their initial values: as bytes in an image where it can, else by code.
#pragma once

#include "sema/operand.hpp"

namespace accsh::sema {

/// Completes the type of an array that has no length, then sets the variable. The value of a global must be
/// constant, but at file scope, where it is otherwise set when the declaration is reached.
/// Gives the value if it is a constant number, else null.
ir::Expr initialize(Context& cx, ir::Variable& variable, const grammar::Initializer& initializer);

ir::Variable* make_compound_literal(Context& cx, const Type* type, const grammar::Initializer& initializer);

}  // namespace accsh::sema
