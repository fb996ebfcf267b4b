// Makes the code of a compute region fit for a device: a copy of its own, in which calls lead to device
// functions or have been inlined, and counted loops are `For` loops that carry their directives.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Sets the region's body from `source`, a part of a function that has `label_count` labels.
void make_device_code(const Context& context, Region& region, const Block& source);

/// A construct that a kernel reaches is run by the thread that meets it, on data that is already there.
void dissolve_construct(ir::Compute& compute, Emitter& out);
void put_loops_in_order(Block& code);

}  // namespace accsh::plan
