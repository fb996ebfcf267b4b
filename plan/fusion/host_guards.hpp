// Where kernels run on the host's own memory, a launch can be held back for fusion only if the host says when
// it is about to use that memory. This makes the functions say so that launch kernels, themselves or by
// calls.
//
//     for (...) { step(b, a); x = g->n; report(); }
//       =>    for (...) { permit; step(b, a); before_access(g); x = g->n; settle; report(); }
//
// A loop with no launch in it gets one `settle` before it, and so runs as it did. A function that was called
// without a permit settles as it returns, so no other code ever runs while a launch is held.
#pragma once

#include "plan/launching.hpp"

namespace accsh::plan::fusion {

bool has_host_guards(const ir::Function& function);

/// `code` is the plan of one of `launching`.
void add_host_guards(const Context& context, const FunctionSet& launching, Block& code, Location where);

}  // namespace accsh::plan::fusion
