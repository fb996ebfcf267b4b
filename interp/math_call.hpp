// Calls the C function behind a `math` builtin, whose signature is known only when the program is compiled.
#pragma once

#include <cstddef>

#include "runtime/value.hpp"

namespace accsh::interp {

/// Writes the result to a register. An integer may have any bits above those of its type.
using MathCaller = void (*)(void (*native)(), const runtime::Value* arguments, std::byte* result);

/// Null unless the signature has at most two parameters, or three of the result's type.
MathCaller find_math_caller(const Signature& signature);

}  // namespace accsh::interp
