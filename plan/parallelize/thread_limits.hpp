// Clauses that limit parallelism are rules: a program may count on the order that they give. Where the limit
// is known only at run time, the region is planned both ways.
//
//     #pragma acc parallel loop if(c)    =>    if (c) launch for many threads;
//                                              else   launch for one thread;
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Calls `plan` for each version of the region, which has no body yet. `source` is that body as sema left it.
void emit_thread_versions(const Context& context, Region region, const Block& source, Emitter& out,
                          const std::function<void(const Context&, Region, Emitter&)>& plan);

/// Whether the threads of a team must run this construct one at a time.
bool is_exclusive(const ir::ComputeDirective& construct);

/// Whether the statement leaves its whole `target` region to one thread.
bool needs_one_thread(const Stmt& stmt);

}  // namespace accsh::plan
