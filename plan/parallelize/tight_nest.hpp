// Nests of parallel loops that can be treated as one index space.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// The parallel loop that ends the body of `outer`, if all before it is arithmetic that may be repeated
/// for each of its iterations, and its count is the same each time.
ir::For* tight_inner_loop(ir::For& outer);

/// The one parallel loop of a region whose other statements only compute values, which every thread may do
/// for itself at any time; else null.
ir::For* sole_loop(Region& region);

/// Whether several iterations of a loop may run at once in one gang: they set nothing that is the gang's.
bool can_share_gang(const Region& region, const ir::For& loop);

/// Reorders a tight nest, which is the sole loop of `kernel`, so that its last loop walks memory in order.
void put_unit_stride_last(Block& kernel, const std::vector<ir::For*>& nest);

/// Makes one loop of each run of loops that join.
void flatten_joined_loops(Block& block, ir::Arena& arena);

}  // namespace accsh::plan
