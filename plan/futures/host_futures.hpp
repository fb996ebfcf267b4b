// The `futures` pass: the host goes on after a reduction on a GPU, for as long as it only computes with the
// result and hands that to later kernels. So an iteration of a solver is one trace of launches.
//
//     a = rho / dot(r, v);             a stands for the *future* rho / (the result of dot's kernel)
//     axpy(s, -a, v);           =>     axpy's kernel computes -(rho / result) for itself
//     if (a < goal) break;             the host waits, and computes a
//
// Each real register that may stand for a future gets a flag which says so, and a place for it in the runtime
// (runtime/futures/thread_futures.hpp). Any other use of it waits first, and so does a loop that launches
// nothing, before it begins. Futures pass among the functions that launch kernels, themselves or by calls; a
// function that is called in any other way gets and gives plain numbers.
#pragma once

#include "plan/launching.hpp"

namespace accsh::plan {

/// For a planned function: whether futures pass in or out of it.
bool passes_futures(const ir::Function& function);

/// `function` is one of `launching`, all of which have their plans.
void add_futures(const Context& context, const FunctionSet& launching, ir::Function& function);

}  // namespace accsh::plan
