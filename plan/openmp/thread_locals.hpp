// Thread-local variables: a function asks for the thread's copy as it begins, and uses that.
//
//     t = t + 1;    =>    p = own_copy(&t); *p = *p + 1;
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// `body` is that of a host's function, with no constructs left.
void use_own_copies(const Context& context, Block& body);

}  // namespace accsh::plan
