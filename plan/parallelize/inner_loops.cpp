#include "plan/parallelize/inner_loops.hpp"

#include <algorithm>

#include "analysis/locality.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/outline/host_values.hpp"
#include "plan/outline/outline.hpp"
#include "plan/parallelize/automatic.hpp"
#include "plan/parallelize/tight_nest.hpp"

namespace accsh::plan {
namespace {

/// Leaves to the analysis the plain loops that end the body of `outer`, and of each other. Gives whether
/// there are any.
bool offer_inner_loops(ir::For& outer) {
  if (outer.body.empty() || schedule_of(outer.body.back()) == nullptr ||
      outer.schedule->directive.levels.vector)
    return false;
  ir::For& inner = *outer.body.back().as<ir::For>();
  Schedule& schedule = *inner.schedule;
  if (schedule.is_parallel()) return offer_inner_loops(inner);
  const bool stands_alone = std::none_of(outer.body.begin(), outer.body.end() - 1, has_side_effect);
  if (schedule.is_marked || schedule.call_depth != 0 || !stands_alone ||
      ir::any_stmt(inner.body, is_parallel_loop))
    return false;
  if (!offer_inner_loops(inner) && compare_locality(outer, inner).favours_outer()) return false;
  schedule.directive.mode = Mode::automatic;
  return true;
}

/// Leaves to the analysis the plain loops in the body of `outer`, if the counts of all of them come from
/// memory, as over the rows of a sparse matrix. A thread alone would take as long as the longest row.
void offer_uneven_loops(ir::For& outer) {
  if (outer.schedule->directive.levels.vector || ir::any_stmt(outer.body, is_parallel_loop)) return;
  Nest nest(outer, Nest::Trust::guesses);
  std::vector<Schedule*> offered;
  for (const std::vector<NestLevel>& levels : nest.loops()) {
    if (levels.size() != 2) continue;
    Schedule* schedule = levels[1].loop->schedule.get();
    if (schedule == nullptr || schedule->is_marked || nest.can_be_predicted(levels[1].count) ||
        compare_locality(outer, *levels[1].loop).steps_with_outer)
      return;
    offered.push_back(schedule);
  }
  for (Schedule* schedule : offered) schedule->directive.mode = Mode::automatic;
}

/// Puts a test in terms of the host's variables; false if it needs what only the kernel knows.
bool move_to_host(LaunchTest& test, HostValues& values) {
  bool is_known = true;
  test.for_each_expression([&](Expr& expr) {
    Expr on_host = is_known ? values.for_test(expr) : nullptr;
    is_known = on_host != nullptr;
    if (is_known) expr = std::move(on_host);
  });
  return is_known;
}

/// The region with more of its loops parallel, where `test` holds; nothing if none can be.
std::optional<Region> with_inner_loops(const Context& context, Region region, LaunchTest& test,
                                       Emitter& host) {
  VariableMap names;
  region.body = clone(region.body, context.arena(), names);
  // On the host's cores a thread is best off with whole rows.
  ir::For* outer = region.directive.on_host ? nullptr : sole_loop(region);
  if (outer != nullptr && can_share_gang(region, *outer) && !offer_inner_loops(*outer))
    offer_uneven_loops(*outer);

  const RegionAnalyses analyses(region);
  HostValues values(region.body, {}, host,
                    [&](const ir::Node& node) { return context.facts.is_known_to_host(node); });
  std::vector<std::pair<ir::For*, Verdict>> settled;
  for (Stmt& nest : region.body) {
    if (!nest.is<ir::For>()) continue;
    std::vector<Verdict> verdicts = judge_loops(context, analyses, nest, true);
    const std::vector<ir::For*> loops = automatic_loops(nest);
    for (std::size_t k = 0; k < loops.size(); ++k) settled.emplace_back(loops[k], std::move(verdicts[k]));
  }
  bool is_wider = false;
  for (auto& [loop, verdict] : settled) {
    if (!verdict.dependence && !move_to_host(verdict.test, values))
      verdict = {"its iterations may overlap, depending on values that the host cannot test"};
    test.include(verdict.test);
    is_wider = is_wider || !verdict.dependence;
  }
  for (const auto& [loop, verdict] : settled) settle(context, *loop, verdict);
  return is_wider ? std::optional(std::move(region)) : std::nullopt;
}

/// The host knows nothing of a region's own copies of arrays and pointers.
bool has_own_copies(const ir::ComputeDirective& directive) {
  const auto is_number = [](const ir::Section& section) {
    return is_plain_scalar(section) && section.variable->scalar != Scalar::ptr;
  };
  return !directive.privates.empty() || !std::ranges::all_of(directive.first_privates, is_number);
}

}  // namespace

void outline_with_inner_loops(const Context& context, Region region, Emitter& host) {
  LaunchTest test;
  std::optional<Region> wider;
  // `--check` judges the loops that the program marks, and with the verifier the plan's own too.
  const bool is_wanted = !context.options.is_for_check || context.pipeline().verifies;
  if (is_wanted && context.pipeline().is_on(Pass::inner_loops) && !has_own_copies(region.directive) &&
      !region.has_lone_threads)
    wider = with_inner_loops(context, region, test, host);
  (wider ? *wider : region).run(context, Pass::inner_loops, [] {});
  if (!wider) return outline(context, std::move(region), host);
  emit_versions(
      context, test, host, [&](Emitter& at) { outline(context, std::move(*wider), at); },
      [&](Emitter& at) { outline(context, std::move(region), at); });
}

}  // namespace accsh::plan
