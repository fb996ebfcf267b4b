#include "plan/outline/outline.hpp"

#include <algorithm>
#include "plan/bounds/hoist_checks.hpp"
#include "plan/check_marks.hpp"
#include "plan/nan_traps.hpp"
#include "plan/normalize/hoist_invariants.hpp"
#include "plan/outline/captures.hpp"
#include "plan/outline/carried_scalars.hpp"
#include "plan/outline/comparison.hpp"
#include "plan/outline/data_calls.hpp"
#include "plan/outline/host_values.hpp"
#include "plan/outline/launch.hpp"
#include "plan/parallelize/automatic.hpp"
#include "plan/parallelize/certain_races.hpp"
#include "plan/parallelize/levels.hpp"
#include "plan/parallelize/product_loops.hpp"
#include "plan/parallelize/scalars.hpp"
#include "plan/reductions/expand.hpp"
#include "plan/schedule/histogram.hpp"
#include "plan/schedule/tuning.hpp"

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

void report_residency(const Context& context, const Region& region) {
  const auto copies = [](const ir::DataItem& item) { return item.action <= DataAction::copyout; };
  const ir::ComputeDirective& directive = region.directive;
  if (context.pipeline().is_on(Pass::residency) && !directive.on_host && !directive.queueing.queue &&
      !region.inherits_data && !context.options.is_for_check &&
      (region.visible.empty() || std::ranges::any_of(directive.data, copies)))
    context.remark(directive.where,
                   "what it copies stays on the device, and moves only when the other side uses it");
}

void outline_version(const Context& context, Region region, Emitter& host) {
  ir::Arena& arena = context.arena();
  const ir::ComputeDirective& directive = region.directive;
  Kernel& kernel = context.descriptions.kernels.emplace_back();
  kernel.site = {region.where, region.function};
  kernel.pipeline = &context.pipeline();
  emit_region_begin(context, directive.on_host ? i32(0) : directive.condition, directive.queueing,
                    directive.data, host);

  region.run(context, Pass::privatize, [&] { apply_private_clauses(context, region, host); });
  settle_automatic_loops(context, region);  // With the pass off, all of them run in order.
  region.run(context, Pass::parallelize, [] {});
  region.run(context, Pass::infer_scalars, [&] { infer_scalars(context, region); });
  if (context.pipeline().is_on(Pass::hoist_invariants))
    hoist_invariants(region.body, region.points_to(region.body), arena);
  warn_of_certain_races(context, region);
  const ParallelLoops parallel_loops(region);
  region.run(context, Pass::assign_levels, [&] { assign_levels(context, region, kernel); });
  if (context.options.is_for_check) parallel_loops.mark(context, region, kernel);
  VariableSet results;
  region.run(context, Pass::expand_reductions, [&] { results = expand_reductions(context, region, kernel); });

  kernel.body = std::move(region.body);
  kernel.label_count = region.label_count;
  kernel.has_lone_threads = region.has_lone_threads;
  kernel.is_serial = region.has_lone_threads && !directive.has_teams;
  kernel.functions = clone_callees(kernel.body, arena);
  warn_of_long_double(context, region, kernel);
  const auto run = [&](Pass pass, const std::function<void()>& action) {
    context.pipeline().run(pass, {kernel.site, kernel.body, kernel.functions}, action);
  };
  Captured captured;
  run(Pass::capture, [&] {
    captured = capture_variables(context, region, kernel, results, host);
    share_carried_scalars(kernel.body);
  });
  run(Pass::tables, [] {});
  std::optional<GeneralVersion> general;
  run(Pass::lift_members, [&] { general = lift_members(context, kernel, host); });
  if (context.pipeline().is_on(Pass::hoist_invariants))
    hoist_invariants(kernel.body, PointsTo(kernel.body), arena);
  if (context.options.traps_nan && (directive.on_host || !context.options.is_for_gpu())) {
    kernel.nan_trap = &context.builtin(ir::trap_nan_call);
  } else if (context.options.traps_nan) {
    add_nan_traps(kernel.body, context.builtin(ir::trap_nan_call), arena);
    for (ir::Function* function : kernel.functions) {
      if (!function->is_library) add_nan_traps(function->body, context.builtin(ir::trap_nan_call), arena);
    }
  }
  run(Pass::histogram, [&] {
    if (!context.options.is_for_check) find_histogram(kernel);
  });
  run(Pass::tune, [&] { tune(kernel); });
  std::vector<Variable*> range_tests;
  run(Pass::hoist_checks, [&] {
    const auto is_outermost = [&](const ir::For& loop, int depth) {
      return !context.options.is_for_check && depth == 0 && loop.schedule && !loop.schedule->is_per_thread;
    };
    range_tests = hoist_checks(kernel.body, {arena, kernel.label_count, is_outermost});
    if (general) hoist_checks(general->body, {arena, kernel.label_count, is_outermost});
  });
  run(Pass::launch, [&] {
    emit_launch(context, region, kernel, captured.host_copies, range_tests, std::move(general), host);
  });
  if (context.options.compares) prepare_comparison(context, kernel);
  report_tuning(context, kernel);
  report_residency(context, region);

  emit_region_end(context, host);
  host.append(std::move(captured.afterwards));
}

}  // namespace

void outline(const Context& context, Region region, Emitter& host) {
  LaunchTest test;
  std::optional<Region> tiled = with_sequential_terms(context, region, test, host);
  if (!tiled) return outline_version(context, std::move(region), host);
  emit_versions(
      context, test, host, [&](Emitter& at) { outline_version(context, std::move(*tiled), at); },
      [&](Emitter& at) { outline_version(context, std::move(region), at); });
}

}  // namespace accsh::plan
