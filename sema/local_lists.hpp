// Scalar replacement of a `va_list` that never leaves its function.
//
// The pointer to the next argument then stays in a register, so the caller's pack of arguments does not
// escape, and an inlined call needs no memory at all.
//
//     list[0] = no_registers_left;
//     list[1] = pack;                  =>     next = pack;
//     x = *list[1];                           x = *next;
#pragma once

#include "ir/program.hpp"

namespace accsh::sema {

/// For a function that takes `...`.
void replace_local_lists(ir::Function& function, ir::Arena& arena);

}  // namespace accsh::sema
