#include "sema/openmp/team.hpp"

#include <algorithm>
#include <array>
#include "analysis/terms.hpp"
#include "sema/calls.hpp"
#include "sema/expressions.hpp"
#include "sema/openmp/reductions.hpp"
#include "sema/openmp/sharing.hpp"
#include "sema/sections.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

using TeamKind = ir::TeamDirective::Kind;

struct SynchronizationForm {
  std::string_view name;
  TeamKind kind;
  std::string_view clauses;
};

constexpr auto synchronization_forms = std::to_array<SynchronizationForm>({
    {"single", TeamKind::single, "private firstprivate copyprivate nowait allocate"},
    {"scope", TeamKind::scope, "private firstprivate reduction nowait allocate"},
    {"barrier", TeamKind::barrier, ""},
    {"master", TeamKind::master, ""},
    {"masked", TeamKind::master, "filter"},
    {"critical", TeamKind::critical, "hint"},
    {"ordered", TeamKind::ordered, "threads simd depend doacross"},
});

void read_clause(Context& cx, const Clause& clause, ir::ComputeDirective& construct,
                 DeclaredReductions& declared) {
  if (clause.name == "nowait") {
    construct.team->no_wait = true;
  } else if (clause.name == "reduction") {
    declared.add(cx, clause, construct.reductions);
  } else if (clause.name == "copyprivate") {
    add_privates(cx, clause, construct.team->copied_privates);
  } else if (clause.name.ends_with("private")) {
    add_privates(cx, clause, clause.name == "private" ? construct.privates : construct.first_privates);
  } else if (clause.name == "allocate") {
    check_hint(cx, clause, cx.frame->openmp.in_target);
  }
}

/// A sink waits for all earlier chunks, which holds whatever it names. So a source has nothing to say.
bool waits_for_order(const Clauses& clauses) {
  const auto is_doacross = [](const Clause* clause) {
    return clause->name == "depend" || clause->name == "doacross";
  };
  for (const Clause* clause : clauses) {
    if (is_doacross(clause) && !has_modifier(*clause, "sink") && !has_modifier(*clause, "source"))
      throw Fault(Kind::directive, clause->where, "on 'ordered', '{}' takes 'sink:' or 'source'",
                  clause->name);
  }
  if (std::ranges::any_of(clauses, is_doacross))
    return std::ranges::any_of(clauses, [](const Clause* clause) { return has_modifier(*clause, "sink"); });
  return !find_clause(clauses, "simd") || find_clause(clauses, "threads");
}

}  // namespace

void lower_synchronization(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const auto& [name, kind, allowed] =
      *std::ranges::find(synchronization_forms, directive.name, &SynchronizationForm::name);
  if (has_word("single scope barrier", name)) require_whole_team(cx, directive);
  const auto construct = team_construct(kind, directive.where);
  if (directive.argument) construct->team->name = only_argument(*directive.argument).word;
  const Clauses clauses = checked_clauses(directive, allowed);
  DeclaredReductions declared;
  for (const Clause* clause : clauses) cx.recover([&] { read_clause(cx, *clause, *construct, declared); });
  if (construct->team->no_wait && !construct->team->copied_privates.empty())
    throw Fault(Kind::directive, directive.where, "'copyprivate' makes all threads wait; leave out 'nowait'");
  const Clause* filter = find_clause(clauses, "filter");
  const ir::Expr thread = filter ? fixed_integer(cx, *filter, only_argument(*filter)) : ir::i64(0);

  OpenMpNest nest = nest_within(cx, cx.frame->openmp, directive.name, clauses);
  if (kind != TeamKind::scope) nest.divider = &directive;
  const Override inside(cx.frame->openmp, nest);
  ir::Block body = lower_construct(cx, directive, [&] {
    if (stmt.body) declared.around(cx, TeamKind::in_turn, [&] { lower_statement(cx, *stmt.body); });
  });
  // A loop with a call makes no promise to `--check`.
  if (find_clause(clauses, "simd") && !nest.in_kernel)
    call_hidden(cx, ir::team_call::flush, {}, {directive.where, "ordered"});
  if (kind == TeamKind::ordered && !waits_for_order(clauses)) return cx.out().append(std::move(body));
  if (ir::constant_of(thread) == 0) return cx.out().emit(ir::Compute{construct, std::move(body)});
  const ir::Expr own = call_hidden(cx, "omp_get_thread_num", {}, {directive.where, "masked"});
  cx.out().emit(ir::If{analysis::equal(analysis::wide(own), thread), std::move(body), {}});
}

void lower_flush(Context& cx, const grammar::DirectiveStmt& stmt) {
  checked_clauses(*stmt.directive, "seq_cst acq_rel acquire release");
  std::vector<ir::Expr> listed;
  if (const Clause* list = stmt.directive->argument) {
    for (const grammar::Argument& argument : list->arguments)
      listed.push_back(read_section(cx, *argument.expr, Naming::pointer_itself).base);
  }
  call_hidden(cx, ir::team_call::flush, std::move(listed), {stmt.directive->where, "flush"});
  cx.out().emit(ir::Fence{});
}

void lower_cancel(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const Clause* test = find_clause(checked_clauses(directive, "parallel for sections taskgroup if"), "if");
  if (test) fixed_condition(cx, *test);
  if (directive.name == "cancel") call_hidden(cx, ir::team_call::cancel, {}, {directive.where, "cancel"});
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
