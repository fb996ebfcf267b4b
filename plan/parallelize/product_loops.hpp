// Chooses where the parallelism of a product of matrices lies, if its inner loop is parallel too. Lanes that
// share one sum reuse nothing that they load, so that serves only a small result. On a GPU a large one leaves
// the inner loop to each thread, for plan/gpu/product_tiles.hpp.
//
//     for i for j for l <parallel>    =>    if (m * n is large) for i for j for l <seq>
//                                           else                for i for j for l <parallel>
#pragma once

#include <optional>

#include "analysis/launch_test.hpp"
#include "plan/context.hpp"

namespace accsh::plan {

/// The region with that loop sequential, for where `test` holds; nothing if it is no such product.
std::optional<Region> with_sequential_terms(const Context& context, const Region& region, LaunchTest& test,
                                            Emitter& host);

}  // namespace accsh::plan
