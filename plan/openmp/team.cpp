#include "plan/openmp/team.hpp"

#include <algorithm>

#include "analysis/dataflow.hpp"
#include "analysis/mod_ref.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/openmp/team_copies.hpp"
#include "plan/openmp/team_loop.hpp"

namespace accsh::plan {
namespace {

using TeamKind = ir::TeamDirective::Kind;
using BuiltinKind = ir::Builtin::Kind;
bool calls_kind(const Stmt& stmt, BuiltinKind kind) {
  const auto* call = stmt.as<ir::Call>();
  return call != nullptr && call->builtin != nullptr && call->builtin->kind == kind;
}

bool needs_host_thread(const Stmt& stmt) {
  const auto* call = stmt.as<ir::Call>();
  if (call == nullptr) return stmt.is<ir::Compute, ir::Data>();
  if (const ir::Function* callee = call->function)
    return !callee->is_defined || (callee->routine && callee->routine->bound != nullptr);
  return call->pointer || calls_kind(stmt, BuiltinKind::host) || calls_kind(stmt, BuiltinKind::heap) ||
         calls_kind(stmt, BuiltinKind::team_query);
}

/// A `simd` loop is an ordinary one on the host, but what it calls private must not be the team's.
void privatize_simd_loops(Block& body, ir::Arena& arena) {
  const VariableSet locals = declared(body);
  // An index that the threads share gets its last value only if one of them goes on to read it.
  VariableSet outlasting;
  const Dataflow dataflow(body);
  ir::walk(body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<ir::Loop>();
    if (loop == nullptr || !loop->directive || !loop->directive->keeps_index) return;
    for (Variable* index : indices_of(*loop)) {
      if (dataflow.is_live_after(stmt, index, false)) outlasting.insert(index);
    }
  });
  expand(body, arena, [&](Stmt& stmt, Emitter& out) {
    const auto* loop = stmt.as<ir::Loop>();
    if (loop == nullptr || !loop->directive || !loop->directive->is_openmp)
      return out.append(std::move(stmt));
    const std::vector<ir::Section> sections = loop->directive->privates;
    std::vector<Variable*> indices;
    for (Variable* index : indices_of(*loop)) {
      if (!locals.contains(index) && !names(loop->directive->last_privates, index) && !names(sections, index))
        indices.push_back(index);
    }
    Block own, after;
    own.push_back(std::move(stmt));
    privatize(own, sections, arena);
    for (Variable* index : indices) {
      Variable* copy = private_scalar(index, own, out);
      if (outlasting.contains(index)) out.into(after).emit(ir::Assign{index, ir::read(copy)});
    }
    out.append(std::move(own));
    out.append(std::move(after));
  });
}

class Construct {
 public:
  Construct(const Context& context, const ir::ComputeDirective& directive, const TeamSetting& setting)
      : context_(context), directive_(directive), team_(*directive.team), setting_(setting) {}

  void emit(Block body, Emitter& out) const {
    Block each;
    Emitter in_thread = out.into(each);
    switch (team_.kind) {
      case TeamKind::parallel:
        emit_with_copies(std::move(body), in_thread);
        return fork(std::move(each), out);
      case TeamKind::parallel_for:
        emit_shared_loop(context_, directive_, std::move(body.front()), in_thread);
        return fork(std::move(each), out);
      case TeamKind::shared_loop: emit_shared_loop(context_, directive_, std::move(body.front()), out); break;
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
      case TeamKind::critical: return emit_critical(std::move(body), out);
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

  void emit_critical(Block body, Emitter& out) const {
    const Expr name = bytes(std::hash<std::string>{}(team_.name));
    out.call(context_.builtin(ir::team_call::enter_critical), {name});
    out.append(std::move(body));
    out.call(context_.builtin(ir::team_call::leave_critical), {name});
  }

  void fork(Block body, Emitter& out) const {
    privatize_simd_loops(body, out.arena());
    ir::Function* function = out.arena().add(ir::Function{.name = setting_.function,
                                                          .where = directive_.where,
                                                          .is_defined = true,
                                                          .is_outlined = true,
                                                          .body = std::move(body),
                                                          .label_count = setting_.label_count});
    context_.descriptions.outlined.push_back(context_.program.add(function));

    Expr threads = team_.threads ? maximum(team_.threads, i64(1)) : i64(0);
    if (directive_.condition) threads = ir::select(directive_.condition, threads, i64(1));
    std::vector<Expr> arguments{i64(function->index), threads};
    Block afterwards;
    pass_shared_variables(*function, arguments, out, out.into(afterwards));
    out.call(context_.builtin(ir::team_call::fork), std::move(arguments));
    out.append(std::move(afterwards));
  }

  /// A scalar that nothing can change during the region is passed by value, and all else by address.
  /// A global needs no passing, unless a construct further out may yet put a copy in its place.
  void pass_shared_variables(ir::Function& function, std::vector<Expr>& arguments, Emitter& before,
                             Emitter after) const {
    ir::Arena& arena = context_.arena();
    const ModRef effects(function.body);
    VariableMap by_value;
    for (Variable* variable : mentioned(function.body)) {
      if (effects.declares(variable) || (variable->storage == ir::Storage::global && !setting_.in_team))
        continue;
      if (!variable->in_memory() && effects.assignments(variable) == 0) {
        by_value[variable] = function.parameters.emplace_back(local_like(*variable, arena));
        arguments.push_back(ir::read(variable));
      } else {
        Variable* pointer = function.parameters.emplace_back(arena.temporary(Scalar::ptr, variable->name));
        move_to_memory(function.body, {{variable, ir::read(pointer)}}, arena, false);
        // A register of the function stays one: outside any team, nothing could tell it from a copy.
        Variable* home = variable;
        if (!variable->in_memory() && !setting_.in_team) {
          before.emit(ir::Declare{home = local_like(*variable, arena)});
          before.emit(ir::Assign{home, ir::read(variable)});
          after.emit(ir::Assign{variable, ir::read(home)});
        }
        arguments.push_back(ir::address(home));
      }
      function.signature.parameters.push_back(arguments.back()->type);
    }
    rename(function.body, by_value);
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
  if (directive.condition || directive.team->threads) return "a clause says how many threads it has";
  if (directive.team->chunk) return "its schedule says which iterations a thread takes together";
  if (!context.pipeline().is_on(Pass::host_kernels)) return "the pass 'host-kernels' is off";
  for (const ir::Section& last : loop.last_privates) {
    if (!is_plain_scalar(last) || last.is_conditional || names(directive.first_privates, last.variable))
      return fmt::format("each thread keeps '{}' from one iteration to the next", last.site.name);
  }
  const std::vector<const Stmt*> obstacle = CallGraph(body).path_to(needs_host_thread);
  if (obstacle.empty()) return std::nullopt;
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
  Construct(context, directive, setting).emit(std::move(body), out);
}

}  // namespace accsh::plan
