#include "plan/outline.hpp"

#include "plan/automatic.hpp"
#include "plan/captures.hpp"
#include "plan/carried_scalars.hpp"
#include "plan/certain_races.hpp"
#include "plan/check_marks.hpp"
#include "plan/data_calls.hpp"
#include "plan/hoist_checks.hpp"
#include "plan/host_values.hpp"
#include "plan/launch.hpp"
#include "plan/levels.hpp"
#include "plan/reductions.hpp"
#include "plan/scalars.hpp"
#include "plan/tally.hpp"
#include "plan/tuning.hpp"

namespace accsh::plan {
namespace {

void warn_of_long_double(const Context& context, const Region& region, Kernel& kernel) {
  bool is_used = false;
  const auto look = [&](const ir::Node& node) {
    is_used = is_used || node.type == Scalar::f80 || node.type == Scalar::c80;
  };
  ir::walk_nodes(kernel.body, look);
  for (const ir::Function* function : kernel.functions) ir::walk_nodes(function->body, look);
  kernel.has_long_double = is_used;
  if (!is_used || region.directive.on_host || !context.options.is_for_gpu()) return;
  context.diagnostics.warning(Kind::precision, region.directive.where,
                              "a GPU has no 'long double', so this region runs on the CPU");
}

}  // namespace

void outline(const Context& context, Region region, Emitter& host) {
  ir::Arena& arena = context.arena();
  const ir::ComputeDirective& directive = region.directive;
  Kernel& kernel = context.descriptions.kernels.emplace_back();
  kernel.site = {region.where, region.function};
  emit_region_begin(context, directive.on_host ? i32(0) : directive.condition, directive.queueing,
                    directive.data, host);

  apply_private_clauses(context, region, host);
  settle_automatic_loops(context, region);
  infer_scalars(context, region);
  warn_of_certain_races(context, region);
  const ParallelLoops parallel_loops(region);
  assign_levels(context, region, kernel);
  if (context.options.is_for_check) parallel_loops.mark(context, region, kernel);
  const VariableSet results = expand_reductions(context, region, kernel);

  kernel.body = std::move(region.body);
  kernel.label_count = region.label_count;
  kernel.has_lone_threads = region.has_lone_threads;
  kernel.functions = clone_callees(kernel.body, arena);
  warn_of_long_double(context, region, kernel);
  Captured captured = capture_variables(context, region, kernel, results, host);
  share_carried_scalars(kernel.body);
  move_invariants(kernel.body, arena);
  if (!context.options.is_for_check) find_tally(kernel);
  tune(kernel);

  const std::vector<Variable*> range_tests =
      hoist_checks(kernel.body, {arena, kernel.label_count, [&](const ir::For& loop, int depth) {
                                   return !context.options.is_for_check && depth == 0 && loop.schedule &&
                                          !loop.schedule->is_per_thread;
                                 }});
  emit_launch(context, region, kernel, captured.host_copies, range_tests, host);
  report_tuning(context, kernel);
  emit_region_end(context, host);
  host.append(std::move(captured.afterwards));
}

}  // namespace accsh::plan
