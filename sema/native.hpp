// Links what a program declares, and does not define, to native libraries.
//
// A native function is no `ir::Function`, but the constant of its real address. So each call has the types of
// its own arguments, as `...` needs, and a library can be given the address as it is.
#pragma once

#include <optional>
#include <span>

#include "sema/analyzer.hpp"
#include "sema/operand.hpp"

namespace accsh::sema {

/// The function that `symbol` declares, if it is a native library's.
std::optional<Operand> native_function(Context& cx, grammar::Name name, const Symbol& symbol);

/// Emits a call through a pointer, which may lead to native code. `call` is the form for a script function.
void emit_pointer_call(Context& cx, ir::Call call, const Type* result, std::span<const Value> arguments);

/// Settles the pending uses that native libraries can, and gives the variables among them.
std::vector<NativeVariable> link_natives(Context& cx);

}  // namespace accsh::sema
