#include "sema/openmp_team.hpp"

#include "sema/sections.hpp"
#include "sema/statements.hpp"

namespace accsh::sema {
namespace {

using TeamKind = ir::TeamDirective::Kind;

TeamKind kind_of(std::string_view name) {
  if (name == "single") return TeamKind::single;
  if (name == "master") return TeamKind::master;
  return name == "critical" ? TeamKind::critical : TeamKind::barrier;
}

void read_clause(Context& cx, const Clause& clause, ir::ComputeDirective& construct) {
  if (clause.name == "nowait") {
    construct.team->no_wait = true;
  } else if (clause.name == "copyprivate") {
    add_privates(cx, clause, construct.team->copied_privates);
  } else if (clause.name != "hint") {
    add_privates(cx, clause, clause.name == "private" ? construct.privates : construct.first_privates);
  }
}

}  // namespace

void lower_synchronization(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const TeamKind kind = kind_of(directive.name);
  if (kind == TeamKind::single || kind == TeamKind::barrier) require_whole_team(cx, directive);
  const auto construct = team_construct(kind, directive.where);
  if (directive.argument) construct->team->name = only_argument(*directive.argument).word;
  const std::string_view allowed = kind == TeamKind::single     ? "private firstprivate copyprivate nowait"
                                   : kind == TeamKind::critical ? "hint"
                                                                : "";
  for (const Clause* clause : checked_clauses(directive, allowed))
    cx.recover([&] { read_clause(cx, *clause, *construct); });
  if (construct->team->no_wait && !construct->team->copied_privates.empty())
    throw Fault(Kind::directive, directive.where, "'copyprivate' makes all threads wait; leave out 'nowait'");

  const Override divided(cx.frame->openmp.divider, &directive);
  ir::Block body;
  if (stmt.body) body = lower_construct(cx, directive, [&] { lower_statement(cx, *stmt.body); });
  cx.out().emit(ir::Compute{construct, std::move(body)});
}

void require_whole_team(const Context& cx, const Directive& directive) {
  const Directive* divider = cx.frame->openmp.divider;
  if (!divider) return;
  throw Fault(Kind::nesting, directive.where,
              "all threads of a team must meet this '{}', so it cannot stand inside '{}'; move it out",
              directive.name, divider->name)
      .note(divider->where, "that construct begins here");
}

std::shared_ptr<ir::ComputeDirective> team_construct(TeamKind kind, Location where) {
  return std::make_shared<ir::ComputeDirective>(ir::ComputeDirective{
      .where = where, .is_openmp = true, .on_host = true, .team = ir::TeamDirective{.kind = kind}});
}

}  // namespace accsh::sema
