// Turns `task` and `taskloop` into a function that the runtime calls, at once or later.
//
//     omp task firstprivate(i) { a[i] = 0; }    =>    spawn(task, a, i);      with task(a, i) { a[i] = 0; }
#pragma once

#include "plan/openmp/team.hpp"

namespace accsh::plan {

void emit_tasks(const Context& context, const ir::ComputeDirective& directive, Block body,
                const TeamSetting& setting, Emitter& out);

}  // namespace accsh::plan
