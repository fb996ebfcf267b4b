#include "plan/openmp/team.hpp"

#include <algorithm>

#include "analysis/dataflow.hpp"
#include "analysis/mod_ref.hpp"
#include "plan/check_marks.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/openmp/iteration_space.hpp"
#include "plan/openmp/outlined.hpp"
#include "plan/openmp/tasks.hpp"
#include "plan/openmp/team_copies.hpp"
#include "plan/openmp/team_loop.hpp"

namespace accsh::plan {
namespace {

using TeamKind = ir::TeamDirective::Kind;
using BuiltinKind = ir::Builtin::Kind;
bool needs_host_thread(const Stmt& stmt) {
  const auto* call = stmt.as<ir::Call>();
  if (names_thread_local(stmt)) return true;
  if (call == nullptr) return stmt.is<ir::Compute, ir::Data>();
  if (const ir::Function* callee = call->function)
    return !callee->is_defined || (callee->routine && callee->routine->bound != nullptr);
  return call->pointer || calls_kind(stmt, BuiltinKind::host) || calls_kind(stmt, BuiltinKind::heap) ||
         calls_kind(stmt, BuiltinKind::team_query) || calls_kind(stmt, BuiltinKind::setting) ||
         calls_kind(stmt, BuiltinKind::tasking);
}

class Construct {
 public:
  Construct(const Context& context, const ir::ComputeDirective& directive, const TeamSetting& setting)
      : context_(context), directive_(directive), team_(*directive.team), setting_(setting) {}

  void emit(Block body, Emitter& out) const {
    if (!team_.is_parallel()) return emit_for_thread(std::move(body), out);
    Block each;
    Emitter in_thread = out.into(each);
    emit_for_thread(std::move(body), in_thread);
    Expr threads = team_.size ? maximum(team_.size, i64(1)) : i64(0);
    if (directive_.condition) threads = ir::select(directive_.condition, threads, i64(1));
    emit_outlined(context_, setting_, std::move(each), ir::team_call::fork,
                  {threads, i32(setting_.may_have_tasks)}, false, out);
  }

  void emit_for_thread(Block body, Emitter& out) const {
    Block each;
    Emitter in_thread = out.into(each);
    switch (team_.kind) {
      case TeamKind::parallel: return emit_with_copies(std::move(body), out);
      case TeamKind::parallel_for:
        return emit_shared_loop(context_, directive_, std::move(body.front()), setting_.on_device, out);
      case TeamKind::shared_loop:
        emit_shared_loop(context_, directive_, std::move(body.front()), setting_.on_device, out);
        break;
      case TeamKind::scope: emit_with_copies(std::move(body), out); break;
      case TeamKind::league: return emit_league(std::move(body), out);
      case TeamKind::task:
      case TeamKind::task_loop: return emit_tasks(context_, directive_, std::move(body), setting_, out);
      case TeamKind::ordered:
        out.call(context_.builtin(ir::team_call::await_order), {});
        return out.append(std::move(body));
      case TeamKind::in_turn:
        // `--check` takes no turn to order what the program itself does.
        if (context_.options.is_for_check && !setting_.on_device) {
          emit_between(ir::team_call::enter_critical, ir::team_call::leave_critical,
                       {critical_named(team_.name)}, std::exchange(body, {}), in_thread);
          body = std::move(each);
        }
        return emit_between(ir::team_call::await_turn, ir::team_call::pass_turn, {}, std::move(body), out);
      case TeamKind::single: {
        emit_with_copies(std::move(body), in_thread);
        const Expr is_chosen = out.call(context_.builtin(ir::team_call::single), {});
        out.emit(ir::If{is_chosen, std::move(each), {}});
        for (const ir::Section& section : team_.copied_privates) emit_broadcast(section, is_chosen, out);
        break;
      }
      case TeamKind::master:
        return out.emit(
            ir::If{equal(out.call(context_.builtin("omp_get_thread_num"), {}), i32(0)), std::move(body), {}});
      case TeamKind::critical:
        return emit_between(ir::team_call::enter_critical, ir::team_call::leave_critical,
                            {critical_named(team_.name)}, std::move(body), out);
      case TeamKind::barrier: break;
    }
    if (!team_.no_wait) out.call(context_.builtin(ir::team_call::barrier), {});
  }

 private:
  void emit_with_copies(Block body, Emitter& out) const {
    const ThreadCopies copies(context_, directive_, {}, body, out);
    out.append(std::move(body));
    copies.emit_reductions(out);
  }

  void emit_broadcast(const ir::Section& section, const Expr& is_source, Emitter& out) const {
    const ir::Access access{.site = out.arena().add(section.site)};
    Block giving, taking;
    Emitter source = out.into(giving), other = out.into(taking);
    const Expr theirs = other.call(context_.builtin(ir::team_call::offered), {});
    Expr own;
    if (is_plain_scalar(section)) {
      Variable* value = out.arena().temporary(section.variable->scalar);
      value->is_address_taken = true;
      out.emit(ir::Declare{value});
      source.emit(ir::Assign{value, ir::read(section.variable)});
      own = ir::address(value);
      other.emit(ir::Assign{section.variable, ir::load(value->scalar, theirs, access)});
    } else {
      const Extent extent = extent_of(section);
      own = ir::offset(extent.origin, extent.start);
      other.emit(ir::Copy{own, theirs, extent.size, access, access});
    }
    source.call(context_.builtin(ir::team_call::offer), {own});
    out.emit(ir::If{is_source, std::move(giving), {}});
    out.call(context_.builtin(ir::team_call::barrier), {});
    out.emit(ir::If{is_source, {}, std::move(taking)});
    out.call(context_.builtin(ir::team_call::barrier), {});
  }

  void emit_between(std::string_view first, std::string_view last, const std::vector<Expr>& arguments,
                    Block body, Emitter& out) const {
    out.call(context_.builtin(first), arguments);
    out.append(std::move(body));
    out.call(context_.builtin(last), arguments);
  }

  /// The teams of the host run one after another, each with all the threads that it may have.
  void emit_league(Block body, Emitter& out) const {
    const ir::Builtin& become = context_.builtin(ir::team_call::become_team);
    const Expr teams = out.keep(
        maximum(team_.size ? team_.size : wide(out.call(context_.builtin("omp_get_max_teams"), {})), i64(1)));
    out.repeat(teams, [&](Emitter& each, const Expr& number) {
      each.call(become, {number, teams, team_.thread_limit ? team_.thread_limit : i64(0)});
      emit_with_copies(std::move(body), each);
    });
    out.call(become, {i64(0), i64(0), i64(0)});
  }

  const Context& context_;
  const ir::ComputeDirective& directive_;
  const ir::TeamDirective& team_;
  const TeamSetting& setting_;
};

}  // namespace

std::optional<std::string> reason_for_team(const Context& context, const ir::ComputeDirective& directive,
                                           const Block& body) {
  const ir::LoopDirective& loop = *body.front().as<ir::Loop>()->directive;
  if (directive.condition || directive.team->size) return "a clause says how many threads it has";
  if (directive.team->is_distributed) return "teams share it";
  if (directive.team->is_ordered) return "it is ordered";
  if (directive.team->chunk || directive.team->chunking == Chunking::runtime)
    return "its schedule says which iterations a thread takes together";
  if (context.options.is_for_check && may_spin_on_atomic(body)) return "it may wait for another thread";
  if (!context.pipeline().is_on(Pass::host_kernels)) return "the pass 'host-kernels' is off";
  for (const ir::Section& last : loop.last_privates) {
    if (!is_plain_scalar(last) || last.is_conditional || names(directive.first_privates, last.variable))
      return fmt::format("each thread keeps '{}' from one iteration to the next", last.site.name);
  }
  const std::vector<const Stmt*> obstacle = CallGraph(body).path_to(needs_host_thread);
  if (obstacle.empty()) return std::nullopt;
  if (names_thread_local(*obstacle[0])) return "it uses a thread-local variable";
  const bool is_call = obstacle[0]->is<ir::Call>();
  return is_call ? fmt::format("it calls '{}'", users_call(obstacle).site->name)
                 : "it reaches another construct";
}

std::vector<Variable*> inferred_privates(const ir::Compute& construct) {
  const ir::ComputeDirective& region = *construct.directive;
  const ir::Loop& loop = *construct.body.front().as<ir::Loop>();
  const auto is_own_to = [](const Variable* variable, const Stmt& stmt) {
    const auto* each = stmt.as<ir::Loop>();
    if (each == nullptr || !each->directive) return false;
    return names(each->directive->privates, variable) || names(each->directive->last_privates, variable) ||
           names(each->directive->reductions, variable) ||
           std::ranges::count(indices_of(*each), variable) != 0;
  };
  const ReadCounts reads(loop.body);
  const Dataflow dataflow(loop.body);
  std::vector<Variable*> scalars = ModRef(construct.body).assigned_outside();
  std::erase_if(scalars, [&](Variable* variable) {
    return variable->name.empty() || names(region.privates, variable) ||
           names(region.first_privates, variable) || dataflow.is_read_first(variable) ||
           reads.of(variable) == 0 ||
           ir::any_stmt(construct.body, [&](const Stmt& stmt) { return is_own_to(variable, stmt); });
  });
  return scalars;
}

void emit_team_construct(const Context& context, const ir::ComputeDirective& directive, Block body,
                         const TeamSetting& setting, Emitter& out) {
  for_each_exit(body, [&](const Stmt& exit) {
    throw Fault(Kind::directive, exit.where,
                "this jump leaves an OpenMP construct; set a flag and test it afterwards")
        .note(directive.where, "the construct begins here");
  });
  const Construct construct(context, directive, setting);
  setting.on_device ? construct.emit_for_thread(std::move(body), out) : construct.emit(std::move(body), out);
}

bool may_make_tasks(const Block& source) {
  const auto may_make_one = [](const Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    return call != nullptr ? call->pointer != nullptr : team_of(stmt) != nullptr && team_of(stmt)->is_task();
  };
  return !CallGraph(source).path_to(may_make_one).empty();
}

}  // namespace accsh::plan
