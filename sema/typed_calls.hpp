// Calls of the `...` functions of accsh.h, which take arrays of any numeric type and shape.
#pragma once

#include <string_view>

#include "sema/operand.hpp"

namespace accsh::sema {

bool needs_argument_types(const ir::Builtin& builtin);

/// Adds what `support/argument_type.hpp` describes to the call's own arguments.
Operand lower_typed_call(Context& cx, std::string_view name, const grammar::Call& call, Use use);

}  // namespace accsh::sema
