// OpenMP's `target`, `teams`, `distribute`, `parallel`, `for`, `sections`, `simd` and `loop`, alone and
// combined.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

void lower_openmp_compute(Context& cx, const grammar::DirectiveStmt& stmt);

}  // namespace accsh::sema
