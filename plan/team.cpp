#include "plan/team.hpp"

#include <algorithm>

#include "plan/effects.hpp"
#include "plan/privatize.hpp"
#include "plan/team_copies.hpp"
#include "plan/team_loop.hpp"

namespace accsh::plan {
namespace {

namespace calls = ir::team_call;
using TeamKind = ir::TeamDirective::Kind;
using BuiltinKind = ir::Builtin::Kind;
using Matcher = std::function<bool(const Stmt&)>;

/// The first statement that matches, in the code or in a function that it calls; null if there is none.
const Stmt* find_reached(const Block& code, const Matcher& matches, std::set<const ir::Function*>& seen) {
  const Stmt* found = nullptr;
  ir::any_stmt(code, [&](const Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    if (matches(stmt)) {
      found = &stmt;
    } else if (call != nullptr && call->function != nullptr && seen.insert(call->function).second) {
      found = find_reached(call->function->body, matches, seen);
      if (found != nullptr && call->function->is_library) found = &stmt;
    }
    return found != nullptr;
  });
  return found;
}

const Stmt* find_reached(const Block& code, const Matcher& matches) {
  std::set<const ir::Function*> seen;
  return find_reached(code, matches, seen);
}

bool calls_builtin(const Stmt& stmt, BuiltinKind kind) {
  const auto* call = stmt.as<ir::Call>();
  return call != nullptr && call->builtin != nullptr && call->builtin->kind == kind;
}

bool needs_host_thread(const Stmt& stmt) {
  const auto* call = stmt.as<ir::Call>();
  if (call == nullptr) return stmt.is<ir::Compute, ir::Data>();
  if (const ir::Function* callee = call->function)
    return !callee->is_defined || (callee->routine && callee->routine->bound != nullptr);
  return call->pointer || calls_builtin(stmt, BuiltinKind::host) || calls_builtin(stmt, BuiltinKind::heap) ||
         calls_builtin(stmt, BuiltinKind::team_query);
}

bool is_critical(const Stmt& stmt) {
  const auto* compute = stmt.as<ir::Compute>();
  return compute != nullptr && compute->directive->team &&
         compute->directive->team->kind == TeamKind::critical;
}

/// A `simd` loop is an ordinary one on the host, but what it calls private must not be the team's.
void privatize_simd_loops(Block& body, ir::Arena& arena) {
  const VariableSet locals = declared(body);
  expand(body, arena, [&](Stmt& stmt, Emitter& out) {
    const auto* loop = stmt.as<ir::Loop>();
    if (loop == nullptr || !loop->directive || !loop->directive->is_openmp)
      return out.append(std::move(stmt));
    std::vector<ir::Section> sections = loop->directive->privates;
    for (Variable* index : indices_of(*loop)) {
      const bool is_last =
          std::ranges::count(loop->directive->last_privates, index, &ir::Section::variable) != 0;
      if (!locals.contains(index) && !is_last) sections.push_back(section_for(index, stmt.where));
    }
    Block own;
    own.push_back(std::move(stmt));
    privatize(own, sections, arena);
    out.append(std::move(own));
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
        const Expr is_chosen = out.call(context_.builtin(calls::single), {});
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
    if (!team_.no_wait) out.call(context_.builtin(calls::barrier), {});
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
    const Expr theirs = other.call(context_.builtin(calls::offered), {});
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
    source.call(context_.builtin(calls::offer), {own});
    out.emit(ir::If{is_source, std::move(giving), {}});
    out.call(context_.builtin(calls::barrier), {});
    out.emit(ir::If{is_source, {}, std::move(taking)});
    out.call(context_.builtin(calls::barrier), {});
  }

  void emit_critical(Block body, Emitter& out) const {
    const Expr name = bytes(std::hash<std::string>{}(team_.name));
    out.call(context_.builtin(calls::enter_critical), {name});
    out.append(std::move(body));
    out.call(context_.builtin(calls::leave_critical), {name});
  }

  void fork(Block body, Emitter& out) const {
    privatize_simd_loops(body, out.arena());
    ir::Function* function = out.arena().add(ir::Function{.name = setting_.function,
                                                          .where = directive_.where,
                                                          .is_defined = true,
                                                          .is_outlined = true,
                                                          .body = std::move(body),
                                                          .label_count = setting_.label_count});
    context_.program.add(function);

    Expr threads = team_.threads ? maximum(team_.threads, i64(1)) : i64(0);
    if (directive_.condition) threads = ir::select(directive_.condition, threads, i64(1));
    std::vector<Expr> arguments{i64(function->index), threads};
    pass_shared_variables(*function, arguments);
    out.call(context_.builtin(calls::fork), std::move(arguments));
  }

  /// A scalar that nothing can change during the region is passed by value, and all else by address.
  /// A global needs no passing, unless a construct further out may yet put a copy in its place.
  void pass_shared_variables(ir::Function& function, std::vector<Expr>& arguments) const {
    ir::Arena& arena = context_.arena();
    const Effects effects(function.body);
    VariableMap by_value;
    for (Variable* variable : mentioned(function.body)) {
      if (effects.declares(variable) || (variable->storage == ir::Storage::global && !setting_.in_team))
        continue;
      if (!variable->in_memory() && effects.assignments(variable) == 0) {
        by_value[variable] = function.parameters.emplace_back(local_like(*variable, arena));
        arguments.push_back(ir::read(variable));
      } else {
        Variable* pointer = function.parameters.emplace_back(arena.temporary(Scalar::ptr, variable->name));
        move_to_memory(function.body, variable, ir::read(pointer), arena, false);
        arguments.push_back(ir::address(variable));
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

std::optional<std::string> reason_for_team(const ir::Compute& construct) {
  const ir::ComputeDirective& directive = *construct.directive;
  if (directive.condition || directive.team->threads) return "a clause says how many threads it has";
  for (const ir::Section& last : construct.body.front().as<ir::Loop>()->directive->last_privates) {
    if (!is_plain_scalar(last) ||
        std::ranges::count(directive.first_privates, last.variable, &ir::Section::variable) != 0)
      return fmt::format("each thread keeps '{}' from one iteration to the next", last.site.name);
  }
  const Stmt* obstacle = find_reached(construct.body, needs_host_thread);
  if (obstacle == nullptr) return std::nullopt;
  const auto* call = obstacle->as<ir::Call>();
  return call != nullptr ? fmt::format("it calls '{}'", call->site->name) : "it reaches another construct";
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

void narrow_teams(const Context& context, Region& region, const Block& source) {
  if (!region.directive.is_openmp) return;
  if (find_reached(source, is_critical) != nullptr) {
    region.has_lone_threads = true;
    region.directive.has_teams = false;
    region.directive.gangs = {};
    return context.remark(region.where, "one thread runs this region: it has a 'critical' section");
  }
  const Stmt* query =
      find_reached(source, [](const Stmt& stmt) { return calls_builtin(stmt, BuiltinKind::team_query); });
  if (query == nullptr) return;
  region.has_lone_threads = true;
  context.remark(region.where, "each team has one thread: the region calls '{}'",
                 query->as<ir::Call>()->site->name);
}

}  // namespace accsh::plan
