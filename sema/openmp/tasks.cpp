#include "sema/openmp/tasks.hpp"

#include <algorithm>

#include "analysis/jumps.hpp"
#include "analysis/terms.hpp"
#include "analysis/variables.hpp"
#include "ir/build.hpp"
#include "sema/calls.hpp"
#include "sema/conversions.hpp"
#include "sema/expressions.hpp"
#include "sema/openmp/combined.hpp"
#include "sema/openmp/defaults.hpp"
#include "sema/openmp/loops.hpp"
#include "sema/openmp/reductions.hpp"
#include "sema/openmp/sharing.hpp"
#include "sema/openmp/team.hpp"
#include "sema/openmp/utility.hpp"
#include "sema/parts.hpp"
#include "sema/sections.hpp"
#include "sema/sequencing.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

namespace task_call = ir::task_call;

/// An `omp_depend_t` holds these two, each in 8 bytes.
struct Locator {
  ir::Expr address, kind;
};

ir::Expr dependence_kind(std::string_view word) {
  return ir::i64(static_cast<int>(word == "in" ? Dependence::in : Dependence::out));
}

Operand word_of_object(Context& cx, const grammar::Expr& object, std::size_t index) {
  const Operand whole = lower_target(cx, object);
  if (!is_record(whole.type) || whole.type->record->members.size() != 2 ||
      whole.type->record->members[0].name != "__address")
    throw Fault(Kind::type, grammar::start(object), "'{}' is not an 'omp_depend_t'",
                grammar::spelling(object));
  return member_of(cx, whole, whole.type->record->members[index]);
}

Locator locator_of(Context& cx, const Clause& clause, const grammar::Argument& argument) {
  if (clause.modifiers.size() != 1 || has_word("sink source", clause.modifiers.front().text))
    throw Fault(Kind::directive, clause.where,
                "'depend' needs one kind here, as in 'depend(in: x)' or 'depend(out: x)'");
  const std::string_view kind = clause.modifiers.front().text;
  const auto held = [&](std::size_t index) {
    return value_of(cx, word_of_object(cx, *argument.expr, index), argument.where).expr;
  };
  if (kind == "depobj") return {held(0), held(1)};
  if (grammar::spelling(*argument.expr) == "omp_all_memory")
    return {ir::integer(Scalar::u64, 0), ir::i64(static_cast<int>(Dependence::all))};
  const ir::Section section = read_section(cx, *argument.expr, Naming::pointer_itself);
  ir::Expr address = section.base;
  for (const ir::Dimension& dimension : section.dimensions) {
    if (dimension.through_pointer)
      address =
          ir::load(Scalar::ptr, address,
                   {.site = cx.site(argument.where, section.site.name), .align = align_of(Scalar::ptr)});
    address = ir::offset(address, analysis::multiply(dimension.start, dimension.stride));
  }
  return {ir::convert(Scalar::u64, address), dependence_kind(kind)};
}

/// Gives whether there are any.
bool state_dependences(Context& cx, const Clauses& clauses) {
  for (const Clause* clause : clauses) {
    if (clause->name != "depend") continue;
    if (clause->arguments.empty())
      throw Fault(Kind::directive, clause->where, "'depend(source)' belongs on 'ordered'");
    with_iterators(cx, *clause, [&] {
      for (const grammar::Argument& argument : clause->arguments) {
        const auto [address, kind] = locator_of(cx, *clause, argument);
        call_hidden(cx, task_call::depend, {address, kind}, {argument.where, "depend"});
      }
    });
  }
  return find_clause(clauses, "depend") != nullptr;
}

void tell_deferral(Context& cx, const Clauses& clauses, task_call::Deferral event) {
  if (const Clause* no_wait = find_clause(clauses, "nowait"))
    call_hidden(cx, task_call::defer, {ir::i64(static_cast<int>(event))}, {no_wait->where, {}});
}

void emit_in_group(Context& cx, Location where, const std::function<void()>& action) {
  call_hidden(cx, task_call::begin_group, {}, {where, "taskgroup"});
  action();
  call_hidden(cx, task_call::end_group, {}, {where, "taskgroup"});
}

class TaskLowering {
 public:
  TaskLowering(Context& cx, const grammar::DirectiveStmt& stmt)
      : cx_(cx),
        directive_(*stmt.directive),
        body_(*stmt.body),
        is_loop_(directive_.name != "task"),
        clauses_(checked_clauses(directive_,
                                 is_loop_ ? allowed_on(directive_.name)
                                          : "if final untied mergeable priority default private firstprivate "
                                            "shared in_reduction depend affinity detach allocate")),
        task_(team_construct(is_loop_ ? ir::TeamDirective::Kind::task_loop : ir::TeamDirective::Kind::task,
                             directive_.where)) {}

  void lower() {
    for (const Clause* clause : clauses_) cx_.recover([&] { read(*clause); });
    if (!is_loop_) return emit_task();
    // The tasks of such a loop run one after another, on one private copy.
    if (!declared_.empty()) task_->condition = ir::i32(0);
    declared_.around(cx_, ir::TeamDirective::Kind::critical, [&] {
      find_clause(clauses_, "nogroup") ? emit_task()
                                       : emit_in_group(cx_, directive_.where, [&] { emit_task(); });
    });
  }

 private:
  void read(const Clause& clause) {
    const std::string_view name = clause.name;
    ir::TeamDirective& team = *task_->team;
    if (name == "private" || name == "firstprivate") {
      add_privates(cx_, clause,
                   name != "private" ? task_->first_privates
                   : is_loop_        ? loop_.privates
                                     : task_->privates);
    } else if (name == "lastprivate") {
      add_last_privates(cx_, clause, loop_);
    } else if (name.ends_with("reduction")) {
      declared_.add(cx_, clause, task_->reductions);
    } else if (name == "linear") {
      add_linears(cx_, clause, linears_, loop_);
    } else if (name == "if" && only_argument(clause).label != "simd") {
      task_->condition = fixed_condition(cx_, clause);
    } else if (name == "final") {
      team.is_final = fixed_condition(cx_, clause);
    } else if (name == "collapse") {
      loop_.collapse = collapse_count(cx_, clause);
    } else if (name == "grainsize" || name == "num_tasks") {
      (name == "grainsize" ? team.chunk : team.size) =
          cx_.out().spill(lower_count(cx_, clause, only_argument(clause)));
      team.is_strict = only_argument(clause).label == "strict";
    } else {
      check_hint(cx_, clause, cx_.frame->openmp.in_target);
    }
  }

  void emit_task() {
    const std::vector<const ir::Variable*> indices =
        is_loop_ ? outer_indices(cx_, body_, loop_.collapse) : std::vector<const ir::Variable*>();
    OpenMpNest nest = nest_within(cx_, cx_.frame->openmp, directive_.name, clauses_);
    nest.divider = &directive_;
    nest.own.insert(nest.own.end(), indices.begin(), indices.end());
    ir::Block body;
    {
      const Override inside(cx_.frame->openmp, nest);
      body = lower_construct(cx_, directive_, [&] {
        if (is_loop_) return emit_loop();
        declared_.around(cx_, ir::TeamDirective::Kind::critical, [&] { lower_statement(cx_, body_); });
      });
    }
    share_unnamed_variables(body, indices);
    state_dependences(cx_, clauses_);
    if (const Clause* detach = find_clause(clauses_, "detach")) emit_event(*detach);
    cx_.out().emit(ir::Compute{task_, std::move(body)});
  }

  void emit_loop() {
    ir::Stmt stmt = lower_associated_loop(cx_, directive_, body_);
    loop_.keeps_index = directive_.name.ends_with("simd");
    attach_directive(*stmt.as<ir::Loop>(), std::make_shared<ir::LoopDirective>(loop_));
    set_linears(cx_, linears_, *stmt.as<ir::Loop>());
    cx_.out().append(std::move(stmt));
  }

  /// A task shares what all threads of its team share, and has a copy of the rest (OpenMP 5.2, 5.1.1).
  void share_unnamed_variables(const ir::Block& body, const std::vector<const ir::Variable*>& indices) {
    const OpenMpNest& outer = cx_.frame->openmp;
    const Clause* stated = find_clause(clauses_, "default");
    const std::string_view rule = stated ? stated->arguments.front().word : "";
    if (rule == "none") require_sharing_clauses(cx_, clauses_, body);
    for (ir::Variable* variable : unnamed_variables(cx_, clauses_, body)) {
      const Symbol* seen = cx_.scopes.find(variable->name, outer.shared_scopes);
      const bool is_teams =
          std::ranges::count(outer.own, variable) == 0 &&
          (variable->storage == ir::Storage::global || (seen && seen->variable == variable));
      if (std::ranges::count(indices, variable) != 0 || rule == "shared" ||
          (is_teams && !rule.ends_with("private")))
        continue;
      (rule == "private" ? task_->privates : task_->first_privates)
          .push_back(private_section(cx_, *variable, directive_.where));
    }
  }

  void emit_event(const Clause& detach) {
    const grammar::Expr& name = *only_argument(detach).expr;
    const Operand event = lower_target(cx_, name);
    if (cx_.frame->openmp.in_target)
      throw Fault(Kind::unsupported, detach.where, "a task in a 'target' region cannot be detached");
    if (event.type->scalar != Scalar::u64)
      throw Fault(Kind::type, name.where, "'{}' is not an 'omp_event_handle_t'", grammar::spelling(name));
    store(cx_, event, {event.type, call_hidden(cx_, task_call::detach, {}, {detach.where, "detach"})});
    if (!analysis::names(task_->first_privates, root_variable(cx_, name)))
      add_privates(cx_, detach, task_->first_privates);
  }

  Context& cx_;
  const Directive& directive_;
  const grammar::Stmt& body_;
  bool is_loop_;
  Clauses clauses_;
  std::shared_ptr<ir::ComputeDirective> task_;
  ir::LoopDirective loop_{
      .where = directive_.where, .mode = ir::LoopDirective::Mode::sequential, .is_openmp = true};
  std::vector<Linear> linears_;
  DeclaredReductions declared_;
};

}  // namespace

void lower_task(Context& cx, const grammar::DirectiveStmt& stmt) { TaskLowering(cx, stmt).lower(); }

/// Each task folds its partial results into the originals as it ends, so the group has only to wait.
void lower_taskgroup(Context& cx, const grammar::DirectiveStmt& stmt) {
  for (const Clause* clause : checked_clauses(*stmt.directive, "task_reduction allocate")) {
    std::vector<ir::Reduction> reductions;
    cx.out().capture([&] {
      clause->name == "allocate" ? check_hint(cx, *clause, false)
                                 : DeclaredReductions().add(cx, *clause, reductions);
    });
  }
  ir::Block body = lower_construct(cx, *stmt.directive, [&] { lower_statement(cx, *stmt.body); });
  analysis::for_each_exit(body, [](const ir::Stmt& exit) {
    throw Fault(Kind::directive, exit.where,
                "this jump leaves a 'taskgroup'; set a flag and test it afterwards");
  });
  emit_in_group(cx, stmt.directive->where, [&] { cx.out().append(std::move(body)); });
}

void lower_taskwait(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const bool waits = directive.name == "taskwait";
  const Clauses clauses = checked_clauses(directive, waits ? "depend nowait" : "");
  if (find_clause(clauses, "nowait") && state_dependences(cx, clauses))
    return cx.out().emit(ir::Compute{team_construct(ir::TeamDirective::Kind::task, directive.where)});
  if (find_clause(clauses, "depend")) return await_dependences(cx, clauses);
  if (waits) call_hidden(cx, task_call::await_children, {}, {directive.where, "taskwait"});
}

void lower_depobj(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const Clauses clauses = checked_clauses(directive, "depend update destroy");
  if (clauses.size() != 1)
    throw Fault(Kind::directive, directive.where, "'depobj' takes one of 'depend', 'update' and 'destroy'");
  const Clause& clause = *clauses.front();
  const auto set = [&](std::size_t index, const ir::Expr& value) {
    const Operand word = word_of_object(cx, *only_argument(*directive.argument).expr, index);
    store(cx, word, {word.type, value});
  };
  if (clause.name == "update")
    return set(1, dependence_kind(checked_word(clause, "in out inout mutexinoutset inoutset")));
  const Locator locator = clause.name == "depend" ? locator_of(cx, clause, only_argument(clause))
                                                  : Locator{ir::integer(Scalar::u64, 0), ir::i64(-1)};
  set(0, locator.address);
  set(1, locator.kind);
}

void await_dependences(Context& cx, const Clauses& clauses) {
  if (state_dependences(cx, clauses))
    call_hidden(cx, task_call::await_dependences, {}, {find_clause(clauses, "depend")->where, "depend"});
}

void await_deferrable_dependences(Context& cx, const Clauses& clauses) {
  if (find_clause(clauses, "depend")) tell_deferral(cx, clauses, task_call::Deferral::states_dependences);
  await_dependences(cx, clauses);
}

void emit_deferrable(Context& cx, const Clauses& clauses, const std::function<void()>& action) {
  tell_deferral(cx, clauses, task_call::Deferral::begins);
  action();
  tell_deferral(cx, clauses, task_call::Deferral::ends);
}

}  // namespace accsh::sema
