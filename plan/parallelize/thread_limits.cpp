#include "plan/parallelize/thread_limits.hpp"

#include <algorithm>

#include "analysis/dataflow.hpp"
#include "analysis/mod_ref.hpp"
#include "analysis/updates.hpp"
#include "plan/normalize/privatize.hpp"

namespace accsh::plan {
namespace {

using RegionPlanner = std::function<void(const Context&, Region, Emitter&)>;

Region with_lone_threads(Region region) {
  region.has_lone_threads = true;
  return region;
}

Region with_one_thread(Region region) {
  region.directive.has_teams = false;
  region.directive.gangs = {};
  return with_lone_threads(std::move(region));
}

bool is_critical(const Stmt& stmt) {
  return team_of(stmt) != nullptr && is_exclusive(*stmt.as<ir::Compute>()->directive);
}

/// The program's own `critical` excludes only the threads of one team.
bool excludes_teams(const Stmt& stmt) {
  const ir::TeamDirective* team = team_of(stmt);
  return is_critical(stmt) && (team->kind != ir::TeamDirective::Kind::critical ||
                               team->name == ir::TeamDirective::reductions_lock);
}

bool is_distributed_in_order(const Stmt& stmt) {
  const auto* loop = stmt.as<ir::Loop>();
  return loop != nullptr && loop->directive && loop->directive->levels.gang &&
         std::ranges::any_of(loop->directive->last_privates, &ir::Section::is_conditional);
}

bool asks_about_team(const Stmt& stmt) { return calls_kind(stmt, ir::Builtin::Kind::team_query); }

/// Whether a thread may count on a private variable from its last iteration: to know that it has had one, it
/// needs another variable that carries a value.
bool may_reuse_private(const Stmt& stmt, const ir::ComputeDirective& region) {
  const auto* loop = stmt.as<ir::Loop>();
  if (loop == nullptr || !loop->directive || loop->directive->privates.empty()) return false;
  const ir::LoopDirective& directive = *loop->directive;
  const Dataflow body(loop->body);
  return std::ranges::any_of(ModRef(loop->body).assigned_outside(), [&](Variable* carried) {
    if (names(directive.privates, carried) || names(directive.reductions, carried) ||
        !body.is_read_first(carried) || accumulation(carried, loop->body))
      return false;
    return std::ranges::any_of(directive.privates, [&](const ir::Section& own) {
      return is_plain_scalar(own) ? body.is_read_first(own.variable) : names(region.first_privates, carried);
    });
  });
}

/// Gives each gang one thread, if the region's code could tell its threads apart.
Region narrowed(const Context& context, Region region, const CallGraph& code) {
  if (!code.path_to([&](const Stmt& stmt) { return may_reuse_private(stmt, region.directive); }).empty()) {
    context.remark(region.where, "each gang has one thread: a private variable may carry a value");
    region.has_lone_threads = true;
  }
  if (!region.directive.is_openmp) return region;
  if (!code.path_to(is_critical).empty()) {
    context.remark(region.where,
                   "one thread runs this region: it has a 'critical' or 'ordered' section, or a lock");
    const bool shows_races = context.options.is_for_check && !region.knows_teams &&
                             code.path_to(excludes_teams).empty() &&
                             code.path_to(is_distributed_in_order).empty();
    return shows_races ? with_lone_threads(std::move(region)) : with_one_thread(std::move(region));
  }
  if (!code.path_to(is_distributed_in_order).empty()) {
    context.remark(region.where, "one thread runs this region: it has 'lastprivate(conditional:)'");
    return with_one_thread(std::move(region));
  }
  const std::vector<const Stmt*> query = code.path_to(asks_about_team);
  if (query.empty() || region.knows_teams) return region;
  context.remark(region.where, "each team has one thread: the region calls '{}'",
                 users_call(query).site->name);
  return with_lone_threads(std::move(region));
}

/// Where one thread must run the whole region.
Expr must_be_serial(const Context& context, const Region& region, const CallGraph& code, Emitter& out) {
  const ir::ComputeDirective& directive = region.directive;
  if (context.options.is_sequential) return i32(1);
  const auto has_loop = [&](const std::function<bool(const ir::LoopDirective&)>& matches) {
    const auto is_match = [&](const Stmt& stmt) {
      const auto* loop = stmt.as<ir::Loop>();
      return loop != nullptr && loop->directive && matches(*loop->directive);
    };
    return !code.path_to(is_match).empty();
  };
  Expr is_off = directive.condition ? ir::logical_not(directive.condition) : i32(0);
  if (directive.is_openmp) return directive.has_one_thread ? both(is_off, directive.has_one_thread) : i32(0);
  // The other loops of `kernels` give the sequential result anyway.
  const bool is_kernels = directive.kind == ir::ComputeDirective::Kind::kernels;
  if (directive.kind == ir::ComputeDirective::Kind::serial ||
      (is_kernels && !has_loop([](const ir::LoopDirective& loop) { return loop.mode == Mode::independent; })))
    return i32(0);
  if (!has_loop(&ir::LoopDirective::is_seq_on_host)) return is_off;
  return either(is_off, out.call(context.builtin(ir::directive_call::is_on_host), {}));
}

/// Emits `limited` for where the condition holds. Only one version is reported on.
void emit_choice(const Context& context, const Expr& condition, Emitter& out,
                 const std::function<void(const Context&, Emitter&)>& limited,
                 const std::function<void(const Context&, Emitter&)>& free) {
  if (const auto constant = ir::constant_of(condition))
    return (*constant != 0 ? limited : free)(context, out);
  ir::If choice{condition};
  Emitter if_limited = out.into(choice.then), if_free = out.into(choice.otherwise);
  free(context, if_free);
  context.quietly([&](const Context& quiet) { limited(quiet, if_limited); });
  out.emit(std::move(choice));
}

}  // namespace

bool is_exclusive(const ir::ComputeDirective& construct) {
  using TeamKind = ir::TeamDirective::Kind;
  const TeamKind kind = construct.team->kind;
  return kind == TeamKind::critical || kind == TeamKind::ordered ||
         (kind == TeamKind::task && !construct.reductions.empty());
}

bool needs_one_thread(const Stmt& stmt) { return is_critical(stmt) || is_distributed_in_order(stmt); }

void emit_thread_versions(const Context& context, Region region, const Block& source, Emitter& out,
                          const RegionPlanner& plan) {
  const CallGraph code(source, context.facts.device_linkage());
  region = narrowed(context, std::move(region), code);
  const ir::ComputeDirective& directive = region.directive;
  // An `if` for both the target and its threads leaves one thread only where the whole region has one.
  const bool may_be_lone =
      directive.has_one_thread && !region.has_lone_threads &&
      !(directive.condition && ir::same(directive.has_one_thread, ir::logical_not(directive.condition)));
  const Expr lone = may_be_lone ? directive.has_one_thread : i32(0);
  emit_choice(
      context, must_be_serial(context, region, code, out), out,
      [&](const Context& own, Emitter& at) { plan(own, with_one_thread(region), at); },
      [&](const Context& outer, Emitter& within) {
        emit_choice(
            outer, lone, within,
            [&](const Context& own, Emitter& at) { plan(own, with_lone_threads(region), at); },
            [&](const Context& own, Emitter& at) { plan(own, region, at); });
      });
}

}  // namespace accsh::plan
