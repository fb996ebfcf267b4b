// The iterations of an OpenMP loop construct as one range, which threads or tasks take in chunks.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Collapsed loops as one range of iterations, in which the innermost loop's are neighbours.
struct Space {
  std::vector<Variable*> counters;  ///< Each counts from 0. Outermost first.
  std::vector<Expr> counts;
  Block body;          ///< It begins by setting the indices from the counters.
  Block last_indices;  ///< Gives the indices the values that they have after the loops.
};

/// Emits what computes the counts. Collapsed loops that form no rectangle stay in the body, and only those
/// around them are shared out.
Space space_of(Block nest, const ir::LoopDirective& directive, Emitter& out);

/// Emits the product of the counts.
Expr count_iterations(const Space& space, Emitter& out);

/// Runs the iterations from `next` up to `end`, a row of the innermost loop at a time, and advances `next`.
void emit_chunk(Space space, Variable* next, const Expr& end, Emitter& out);

/// The variables that a loop with a directive steps, and the loops that its `collapse` covers.
std::vector<Variable*> indices_of(const ir::Loop& loop);

/// The directive of `loop`, in which those indices are private.
ir::LoopDirective with_private_indices(const Stmt& loop);

}  // namespace accsh::plan
