// Turns data clauses, `async` and `wait` into calls to the runtime.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Waits as the clauses ask, opens a structured region and maps the items in it.
/// Where `condition` is zero the region is the host's.
void emit_region_begin(const Context& context, const Expr& condition, const ir::Queueing& queueing,
                       const std::vector<ir::DataItem>& items, Emitter& out, bool has_only_kernels = true);

/// Whether planned code only launches kernels: the host neither uses an array there, nor moves or keeps one.
bool has_only_kernels(const Block& code);

/// One more clause for the region that is open.
void emit_clause(const Context& context, const ir::DataItem& item, Emitter& out);

void emit_region_end(const Context& context, Emitter& out);

/// `enter data`, `exit data`, `update` and `wait`.
void emit_executable(const Context& context, const ir::DataDirective& directive, Emitter& out);

}  // namespace accsh::plan
