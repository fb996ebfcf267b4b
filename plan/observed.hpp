// What the reports of a run need to know of the plan.
#pragma once

#include <span>
#include <vector>

#include "plan/planner.hpp"

namespace accsh::plan {

class Emitter;

/// These tell the runtime's listener of a construct, and emit nothing if there is none. `stmt` is a `Compute`
/// or a `Data`, and `loops` are those around it, outermost first.
void emit_entering(const ir::Library& library, const ir::Stmt& stmt, const ir::Function& function,
                   std::span<const Location> loops, Emitter& out);
void emit_leaving(const ir::Library& library, Emitter& out);

/// Says why a loop of a compute construct runs in order, where none of the remarks from `first` on does.
void remark_on_other_loops(const ir::Block& body, std::size_t first, std::vector<Remark>& remarks);

}  // namespace accsh::plan
