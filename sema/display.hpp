// Shows the value of the last expression of a REPL entry.
#pragma once

#include "sema/operand.hpp"

namespace accsh::sema {

/// Emits the calls of `printf` that print `result` on a line. Long arrays and structs are shortened.
void display(Context& cx, const Operand& result, Location where);

}  // namespace accsh::sema
