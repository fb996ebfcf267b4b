// Which functions a kernel can call, and what becomes of its calls through pointers.
//
//     f(x);    =>    if (f == &g) g(x); else if (f == &h) h(x); else fail;
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Throws a `no-device-code` error if the code, or a function that it calls, uses the host's state.
void require_device_code(const Block& code);

/// Makes each call through a pointer a choice among the script's functions that it may point to.
void resolve_pointer_calls(const Context& context, Block& code);

}  // namespace accsh::plan
