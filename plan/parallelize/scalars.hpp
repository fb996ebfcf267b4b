// Scalar privatisation and reduction recognition: what becomes of each scalar that a parallel loop sets but
// does not declare.
//
//     for i { t = a[i]; s += t * t; }    =>    for i <reduction(+:s)> { double t = a[i]; s += t * t; }
#pragma once

#include <vector>

#include "analysis/updates.hpp"
#include "plan/context.hpp"

namespace accsh::plan {

struct ScalarUse {
  enum class Role : std::uint8_t {
    temporary,    ///< Each iteration sets it before reading it, and nothing reads it after the loop.
    last_value,   ///< Each iteration sets it before reading it, and it is read after the loop.
    accumulated,  ///< It is only ever combined with values by one operator, and a reduction may be inferred.
    carried,      ///< Anything else: a value passes from one iteration to another, or past the loop.
  };
  Variable* variable = nullptr;
  Role role = Role::carried;
  Accumulation accumulation;
  Expr condition;  ///< If set, the reduction gives the sequential result only where this holds before the
                   ///< loop.
};

/// Leaves out the scalars that the loop's clauses name. `loop` is a `For` somewhere in the region's body.
std::vector<ScalarUse> classify_scalars(const RegionAnalyses& analyses, const Stmt& loop);

/// Gives each parallel loop the private copies and the reductions that it needs and does not state.
void infer_scalars(const Context& context, Region& region);

}  // namespace accsh::plan
