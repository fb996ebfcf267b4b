// The `__builtin_*` names that no function could implement.
#pragma once

#include <optional>

#include "sema/operand.hpp"

namespace accsh::sema {

constexpr std::string_view builtin_prefix = "__builtin_";

/// Nothing if `call` is an ordinary call.
std::optional<Operand> lower_intrinsic(Context& cx, const grammar::Call& call, Location where);

/// Makes the `va_list` at `list` begin at the packed `arguments`.
void start_va_list(Emitter& out, const ir::Expr& list, const ir::Access& access, const ir::Expr& arguments);

Operand lower_va_arg(Context& cx, const grammar::VaArg& argument);

}  // namespace accsh::sema
