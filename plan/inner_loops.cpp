#include "plan/inner_loops.hpp"

#include <algorithm>

#include "plan/automatic.hpp"
#include "plan/host_values.hpp"
#include "plan/locality.hpp"
#include "plan/outline.hpp"
#include "plan/tight_nest.hpp"

namespace accsh::plan {
namespace {

/// Whether the order of the atomics shows: one of them reads, captures or overwrites its location.
bool has_ordered_atomics(const Block& body) {
  const Reads reads(body);
  return ir::any_stmt(body, [&](const Stmt& stmt) {
    const auto* atomic = stmt.as<ir::Atomic>();
    return atomic != nullptr && (!atomic->desired || !mentions(atomic->desired, atomic->previous) ||
                                 reads.of(atomic->previous) != 1);
  });
}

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
      ir::any_stmt(inner.body, is_parallel_loop) || has_ordered_atomics(inner.body))
    return false;
  if (!offer_inner_loops(inner) && compare_walks(outer, inner).favours_outer()) return false;
  schedule.directive.mode = Mode::automatic;
  return true;
}

/// Puts a test in terms of the host's variables; false if it needs what only the kernel knows.
bool move_to_host(const Context& context, LaunchTest& test, const Block& kernel, Emitter& host) {
  HostValues values(kernel, {}, host);
  bool is_known = true;
  test.rewrite([&](const Expr& node) {
    Expr value = node->op == Op::read ? values.estimate(node) : node;
    is_known = is_known && value && context.facts.is_known_to_host(*node);
    return value;
  });
  return is_known;
}

/// The region with its inner loops parallel, where `test` holds; nothing if none can be.
std::optional<Region> with_inner_loops(const Context& context, Region region, LaunchTest& test,
                                       Emitter& host) {
  const ir::ComputeDirective& directive = region.directive;
  VariableMap names;
  region.body = clone(region.body, context.arena(), names);
  ir::For* outer = sole_loop(region.body);
  const bool has_own_arrays = !directive.privates.empty() || !directive.first_privates.empty();
  if (outer == nullptr || has_own_arrays || !can_share_gang(region, *outer) || !offer_inner_loops(*outer))
    return std::nullopt;

  Stmt& nest = *std::ranges::find_if(region.body, is_parallel_loop);
  const std::vector<Schedule*> loops = automatic_loops(nest);
  const std::vector<Verdict> verdicts = judge_loops(context, region, nest, true);
  for (const Verdict& verdict : verdicts) test.include(verdict.test);
  const auto is_independent = [](const Verdict& verdict) { return !verdict.dependence; };
  const bool is_wider = std::ranges::any_of(verdicts, is_independent);
  if (is_wider && !move_to_host(context, test, region.body, host)) return std::nullopt;
  for (std::size_t k = 0; k < loops.size(); ++k) settle(context, *loops[k], verdicts[k]);
  return is_wider ? std::optional(std::move(region)) : std::nullopt;
}

}  // namespace

void outline_with_inner_loops(const Context& context, Region region, Emitter& host) {
  LaunchTest test;
  // On the host's cores a thread is best off with whole rows.
  std::optional<Region> wider = region.directive.on_host || context.options.is_for_check
                                    ? std::nullopt
                                    : with_inner_loops(context, region, test, host);
  if (!wider) return outline(context, std::move(region), host);
  emit_versions(
      context, test, host, [&](Emitter& at) { outline(context, std::move(*wider), at); },
      [&](Emitter& at) { outline(context, std::move(region), at); });
}

}  // namespace accsh::plan
