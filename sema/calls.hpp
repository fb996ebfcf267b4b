// Lowers calls to the IR's convention, in which structs and `...` travel behind pointers.
#pragma once

#include "sema/operand.hpp"

namespace accsh::sema {

Operand function_operand(const Symbol& symbol);

Operand lower_call(Context& cx, const grammar::Call& call, const grammar::Expr& syntax, Use use);

/// The same, whatever `declare variant` says. The pointers at these positions are given as the device's.
Operand lower_plain_call(Context& cx, const grammar::Call& call, const grammar::Expr& syntax, Use use,
                         std::span<const std::size_t> device_arguments = {});

/// Calls a builtin with arguments of its own types, and gives its result or null.
ir::Expr call_hidden(Context& cx, std::string_view name, std::vector<ir::Expr> arguments, const Site& site);

/// A call that the compiler makes itself, of the library's function `name`.
Operand call_library(Context& cx, std::string_view name, std::vector<Value> arguments, Location where,
                     Use use = Use::effect);

/// The bytes that an argument of this type takes behind a `...`.
std::uint64_t variadic_slot(const Type* type);

}  // namespace accsh::sema
