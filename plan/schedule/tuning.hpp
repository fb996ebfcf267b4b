// Scheduling heuristics: estimates, from a kernel's code, the figures that the runtime shapes its launches
// by. It changes no code, so it may guess.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Sets the kernel's work, its strips and tiles, and the lanes that suit it.
void tune(Kernel& kernel);

/// Says for `--info` what the kernel gets where it is large enough.
void report_tuning(const Context& context, const Kernel& kernel);

}  // namespace accsh::plan
