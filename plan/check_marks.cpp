#include "plan/check_marks.hpp"

#include <algorithm>

#include "analysis/call_graph.hpp"
#include "analysis/mod_ref.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/openmp/team.hpp"
#include "plan/outline/data_calls.hpp"
#include "plan/parallelize/tight_nest.hpp"

namespace accsh::plan {
namespace {

using check_mark::Sharing;

void emit_mark(const ir::Builtin& mark, std::vector<Expr> arguments, Site site, Emitter& out) {
  out.emit(ir::Call{
      .builtin = &mark, .arguments = std::move(arguments), .site = out.arena().add(std::move(site))});
}

void mark_begin(Site loop, Sharing sharing, bool is_openmp, Emitter& out) {
  emit_mark(check_mark::loop_begin, {i32(static_cast<int>(sharing)), i32(is_openmp)}, std::move(loop), out);
}

void mark_iteration(const Expr& index, Block& body, const Emitter& beside) {
  Block mark;
  Emitter out = beside.into(mark);
  emit_mark(check_mark::iteration, {index}, {out.where(), {}}, out);
  body.insert(body.begin(), mark.begin(), mark.end());
}

Sharing sharing_of(const Region& region, const Schedule& schedule, const Schedule* outer) {
  const Schedule& own = schedule.is_collapsed && outer != nullptr ? *outer : schedule;
  if (own.directive.is_of_threads) return Sharing::threads;
  if (!own.levels.gang) return Sharing::inside_gang;
  // What a `teams` block declares, the threads of its `distribute parallel for` share.
  const auto is_plain = [](const std::vector<ir::Section>& sections) {
    return std::ranges::all_of(sections, is_plain_scalar);
  };
  const bool has_threads =
      own.directive.is_distributed && (own.directive.levels.vector || own.directive.levels.worker);
  if (has_threads && !region.directive.has_threads && is_plain(region.directive.first_privates) &&
      own.directive.reductions.empty())
    return Sharing::all_levels;
  // What OpenMP calls private is each thread's, whatever level has it here.
  const bool is_gangs_only = own.directive.is_openmp || own.directive.levels == Levels{.gang = true} ||
                             own.levels == Levels{.gang = true};
  return is_gangs_only ? Sharing::gangs : Sharing::all_levels;
}

/// A scalar that is firstprivate only by default was not meant to run on from gang to gang.
void mark_carried(const ir::For& loop, const Region& region, Emitter& out) {
  const VariableSet locals = declared(region.body);
  for (Variable* variable : loop.schedule->carried) {
    if (locals.contains(variable) || region.outlives(variable) ||
        names(region.directive.first_privates, variable) || !Dataflow(loop.body).is_read_first(variable)) {
      continue;
    }
    emit_mark(check_mark::carried, {ir::read(variable)}, {out.where(), variable->name}, out);
  }
}

/// What the program calls this iteration; the count from 0 where it steps a pointer.
Expr shown_index(const ir::For& loop) {
  for (const Stmt& stmt : loop.body) {
    const auto* assign = stmt.as<ir::Assign>();
    if (assign != nullptr && assign->variable->name == loop.schedule->index &&
        is_integer(assign->value->type) && mentions(assign->value, loop.counter)) {
      return wide(assign->value);
    }
  }
  return ir::read(loop.counter);
}

void mark_lanes(Stmt stmt, Emitter& out) {
  ir::For& loop = *stmt.as<ir::For>();
  const ir::LoopDirective& directive = loop.schedule->directive;
  std::vector<Expr> arguments{i32(static_cast<int>(Sharing::lanes)), i32(1), i64(directive.safe_length)};
  for (Variable* scalar : scalars_across_lanes(directive, loop.body)) arguments.push_back(ir::read(scalar));
  emit_mark(check_mark::loop_begin, std::move(arguments), {directive.where, loop.schedule->index}, out);
  mark_iteration(shown_index(loop), loop.body, out);
  out.append(std::move(stmt));
  mark_loop_end(out);
}

}  // namespace

bool can_watch_lanes(const ir::LoopDirective& directive, const Block& body) {
  return directive.safe_length > 1 && !has_exit(body) && !ir::contains<ir::Call, ir::Copy, ir::Fill>(body) &&
         std::ranges::all_of(directive.privates, is_plain_scalar) &&
         std::ranges::all_of(directive.last_privates, is_plain_scalar) &&
         std::ranges::all_of(directive.reductions, is_plain_scalar, &ir::Reduction::section);
}

std::vector<Variable*> scalars_across_lanes(const ir::LoopDirective& directive, const Block& body) {
  const Dataflow dataflow(body);
  std::vector<Variable*> scalars = ModRef(body).assigned_outside();
  std::erase_if(scalars, [&](Variable* variable) {
    return variable->name.empty() || variable->is_accumulator || names(directive.privates, variable) ||
           names(directive.last_privates, variable) || names(directive.reductions, variable) ||
           !dataflow.is_read_first(variable);
  });
  return scalars;
}

ParallelLoops::ParallelLoops(const Region& region) {
  // A lone thread may rightly keep state from one iteration to the next, under its team's number.
  if (region.has_lone_threads) return;
  ir::walk(region.body, [&](const Stmt& stmt) {
    // So may a team that knows its number.
    if (is_parallel_loop(stmt) && !(region.knows_teams && (schedule_of(stmt)->directive.is_distributed ||
                                                           schedule_of(stmt)->is_collapsed)))
      loops_.push_back(stmt.as<ir::For>()->schedule);
  });
}

void ParallelLoops::mark(const Context& context, Region& region, const KernelInfo& kernel) const {
  const bool is_one_loop = !region.has_lone_threads && !region.knows_teams && sole_loop(region) != nullptr;
  if (kernel.levels.gang && !is_one_loop && !region.directive.gangs[0]) region.directive.gangs[0] = i64(2);
  mark_block(region.body, region, nullptr, context.arena());
  if (!region.directive.on_host) {
    Block begin;
    Emitter out(context.arena(), begin, region.directive.where);
    emit_mark(check_mark::kernel, {i32(region.directive.is_openmp)}, {out.where(), {}}, out);
    region.body.insert(region.body.begin(), begin.front());
  }

  // With a level a loop gets partial results of its own, and the scalars that it shares go to memory.
  for (const std::shared_ptr<Schedule>& schedule : loops_) {
    schedule->joins_outer = false;
    schedule->levels.vector = schedule->levels.vector || !schedule->levels.any();
  }
}

/// `outer` is the innermost marked loop around the code that no `collapse` covers.
void ParallelLoops::mark_block(Block& code, const Region& region, const Schedule* outer,
                               ir::Arena& arena) const {
  Block result;
  for (Stmt& stmt : code) {
    Emitter out(arena, result, stmt.where);
    auto* loop = stmt.as<ir::For>();
    if (loop == nullptr || std::ranges::count(loops_, loop->schedule) == 0) {
      ir::for_each_block(stmt, [&](Block& inner) { mark_block(inner, region, outer, arena); });
      const Schedule* own = schedule_of(stmt);
      const bool is_simd = own != nullptr && !own->is_parallel() && !own->is_collapsed &&
                           can_watch_lanes(own->directive, loop->body);
      is_simd ? mark_lanes(std::move(stmt), out) : out.append(std::move(stmt));
      continue;
    }
    const Schedule& schedule = *loop->schedule;
    const Schedule& written = schedule.is_collapsed && outer != nullptr ? *outer : schedule;
    const Sharing sharing = sharing_of(region, schedule, outer);
    if (sharing == Sharing::gangs) mark_carried(*loop, region, out);
    mark_begin({written.directive.where, schedule.index}, sharing, region.directive.is_openmp, out);
    mark_block(loop->body, region, &written, arena);
    mark_iteration(shown_index(*loop), loop->body, out);
    out.append(std::move(stmt));
    mark_loop_end(out);
  }
  code = std::move(result);
}

void mark_team_loop_begin(Location directive, Block& body, Variable* begins_chunk, Emitter& out) {
  const ir::Assign index = *std::ranges::find_if(body, &Stmt::is<ir::Assign>)->as<ir::Assign>();
  mark_begin({directive, index.variable->name}, Sharing::team, true, out);
  if (begins_chunk == nullptr) return mark_iteration(wide(index.value), body, out);
  Block first{{ir::Assign{begins_chunk, i32(0)}, out.where()}};
  mark_iteration(wide(index.value), first, out);
  body.emplace(body.begin(), ir::If{ir::read(begins_chunk), std::move(first), {}}, out.where());
}

void mark_loop_end(Emitter& out) { emit_mark(check_mark::loop_end, {}, {out.where(), {}}, out); }

void mark_fold(bool begins, Emitter& out) {
  emit_mark(check_mark::fold, {i32(begins)}, {out.where(), {}}, out);
}

bool may_spin_on_atomic(const Block& code) {
  const auto spins = [](const Stmt& stmt) {
    const auto* loop = stmt.as<ir::Loop>();
    return loop != nullptr && loop->tests_first && ir::contains<ir::Atomic>(loop->test);
  };
  return !CallGraph(code).path_to(spins).empty();
}

bool returns_on_queue(const Context& context, const Region& region) {
  return context.options.is_for_check && region.directive.queueing.queue && !region.directive.is_openmp &&
         region.is_last;
}

void emit_implied_copy(const Context& context, const Region& region, Variable* scalar, Emitter& host) {
  emit_clause(context,
              {.action = DataAction::copy,
               .section = {.site = {region.directive.where, scalar->name},
                           .variable = scalar,
                           .base = ir::address(scalar),
                           .dimensions = {{i64(0), i64(1), bytes(size_of(scalar->scalar))}}}},
              host);
}

void warn_of_inferred_privates(const Context& context, const Stmt& region) {
  const ir::ComputeDirective& outer = *region.as<ir::Compute>()->directive;
  ir::walk(region, [&](const Stmt& stmt) {
    if (team_of(stmt) == nullptr || team_of(stmt)->kind != ir::TeamDirective::Kind::parallel_for) return;
    const ir::Compute& construct = *stmt.as<ir::Compute>();
    for (const Variable* variable : inferred_privates(construct)) {
      if (names(outer.privates, variable) || names(outer.first_privates, variable)) continue;
      context.diagnostics.warning(
          Kind::inferred, construct.directive->where,
          "to OpenMP all threads share '{0}', so accsh gives each its own; add 'private({0})' to say so",
          variable->name);
    }
  });
}

void warn_of_lost_atomic(const Context& context, const Block& kernel, const Variable* scalar) {
  ir::walk(kernel, [&](const Stmt& stmt) {
    const auto* atomic = stmt.as<ir::Atomic>();
    if (atomic == nullptr || !atomic->desired || atomic->access.site == nullptr ||
        atomic->access.site->name != scalar->name)
      return;
    context.diagnostics.warning(
        Kind::inferred, stmt.where,
        "this updates the gang's own '{0}', which is firstprivate, so the result is lost; add 'copy({0})'",
        scalar->name);
  });
}

}  // namespace accsh::plan
