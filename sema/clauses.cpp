#include "sema/clauses.hpp"

#include <algorithm>

#include "analysis/variables.hpp"
#include "ir/build.hpp"
#include "ir/cycles.hpp"
#include "ir/walk.hpp"
#include "sema/conversions.hpp"
#include "sema/expressions.hpp"
#include "sema/openmp/loops.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

constexpr std::int64_t most_collapsed_loops = 64;

/// The clauses that would contradict themselves if they came twice.
constexpr std::string_view single_clauses =
    "if default async num_gangs num_workers vector_length collapse tile bind device_num default_async "
    "num_teams thread_limit num_threads schedule dist_schedule safelen simdlen "
    "final priority detach grainsize num_tasks filter sizes match otherwise initializer";

std::string argument_of(const Clause& clause) { return fmt::format("the argument of '{}'", clause.name); }

std::string_view first_label(const Clause& clause) {
  return clause.arguments.empty() ? "" : clause.arguments.front().label;
}

}  // namespace

Clauses checked_clauses(const Directive& directive, std::string_view allowed) {
  Clauses clauses;
  std::size_t group = 0;  // Each `device_type` begins a group, which may say again what another did.
  for (const Clause& clause : directive.clauses) {
    if (!has_word(allowed, clause.name)) {
      throw Fault(Kind::directive, clause.where, "'{}' is not a clause of '{}'{}", clause.name,
                  directive.name, did_you_mean(clause.name, words_of(allowed)))
          .note({}, "'{}' takes {}", directive.name, allowed.empty() ? "no clauses" : allowed);
    }
    if (clause.name == "device_type") group = clauses.size();
    const auto repeats = [&](const Clause* earlier) {
      return earlier->name == clause.name &&
             (clause.name != "if" || first_label(*earlier) == first_label(clause));
    };
    if (has_word(single_clauses, clause.name) &&
        std::ranges::any_of(std::span(clauses).subspan(group), repeats)) {
      throw Fault(Kind::directive, clause.where, "'{}' may stand only once on a directive", clause.name);
    }
    clauses.push_back(&clause);
  }
  return clauses;
}

const Clause* find_clause(const Clauses& clauses, std::string_view name) {
  const auto found = std::ranges::find(clauses, name, &Clause::name);
  return found == clauses.end() ? nullptr : *found;
}

bool has_modifier(const Clause& clause, std::string_view name) {
  return std::ranges::find(clause.modifiers, name, &grammar::Name::text) != clause.modifiers.end();
}

const Clause* find_part(const Clause& clause, std::string_view name) {
  const auto found = std::ranges::find(clause.parts, name, &Clause::name);
  return found == clause.parts.end() ? nullptr : &*found;
}

std::string_view checked_word(const Clause& clause, std::string_view allowed) {
  if (clause.arguments.empty())
    throw Fault(Kind::directive, clause.where, "'{}' needs one of: {}", clause.name, allowed);
  const grammar::Argument& argument = clause.arguments.front();
  if (has_word(allowed, argument.word)) return argument.word;
  throw Fault(Kind::directive, argument.where, "'{}' does not take '{}'{}", clause.name, argument.word,
              did_you_mean(argument.word, words_of(allowed)))
      .note({}, "it takes {}", allowed);
}

Clause with_only(Clause clause, const grammar::Argument& argument) {
  clause.arguments = {&argument, 1};
  return clause;
}

const grammar::Argument& only_argument(const Clause& clause) {
  if (clause.arguments.size() == 1) return clause.arguments.front();
  throw Fault(Kind::directive, clause.where, "'{}' takes one argument, not {}", clause.name,
              clause.arguments.size());
}

ir::Expr fixed_condition(Context& cx, const Clause& clause) {
  const grammar::Argument& argument = only_argument(clause);
  return cx.out().spill(truth_of(cx, lower_value(cx, *argument.expr), argument.where));
}

ir::Expr fixed_integer(Context& cx, const Clause& clause, const grammar::Argument& argument) {
  return cx.out().spill(lower_integer(cx, *argument.expr, argument_of(clause)));
}

ir::Expr lower_count(Context& cx, const Clause& clause, const grammar::Argument& argument) {
  if (!argument.expr) throw Fault(Kind::directive, argument.where, "'{}' needs a number here", clause.name);
  ir::Expr count = lower_integer(cx, *argument.expr, argument_of(clause));
  if (const auto known = ir::constant_of(count); known && *known < 1) {
    throw Fault(Kind::directive, argument.where, "{} must be positive, not {}", argument_of(clause), *known);
  }
  return count;
}

void check_count(Context& cx, const Clause& clause, const grammar::Argument& argument) {
  if (argument.expr) cx.out().capture([&] { lower_count(cx, clause, argument); });
}

std::uint32_t collapse_count(Context& cx, const Clause& clause) {
  const std::int64_t count = constant_value(cx, *only_argument(clause).expr, argument_of(clause));
  if (count < 1 || count > most_collapsed_loops) {
    throw Fault(Kind::directive, clause.where, "'collapse' takes 1 to {} loops, not {}", most_collapsed_loops,
                count);
  }
  return static_cast<std::uint32_t>(count);
}

/// OpenMP promises that a step does not change, so the calls in `i += f(n)` can be made before the loop.
static void compute_step_once(ir::Loop& loop) {
  const ir::Variable* index = ir::stepped_variable(loop);
  if (index == nullptr) return;
  const auto last = std::prev(loop.step.end());
  // `i = next()` has no step.
  if (!analysis::mentions(last->as<ir::Assign>()->value, index)) return;
  const auto serves_step = [&](const ir::Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    return stmt.is<ir::Declare>() ||
           (call != nullptr && call->result != nullptr && !analysis::mentions(stmt, index));
  };
  if (!std::all_of(loop.step.begin(), last, serves_step)) return;
  // They come first, so the loop's own start must set nothing else that they could read.
  const auto sets_another = [&](const ir::Stmt& stmt) {
    const auto* assign = stmt.as<ir::Assign>();
    return assign != nullptr && !assign->variable->name.empty() && assign->variable != index;
  };
  if (ir::any_stmt(loop.init, sets_another)) return;
  loop.init.insert(loop.init.begin(), loop.step.begin(), last);
  loop.step.erase(loop.step.begin(), last);
}

ir::Stmt lower_associated_loop(Context& cx, const Directive& directive, const grammar::Stmt& body) {
  const grammar::Stmt& loop = unwrapped(body);
  if (const grammar::DirectiveStmt* transformation = as_transformation(loop))
    return lower_generated_loop(cx, *transformation);
  if (!std::holds_alternative<grammar::For>(loop.node) &&
      !std::holds_alternative<grammar::While>(loop.node) &&
      !std::holds_alternative<grammar::DoWhile>(loop.node)) {
    throw Fault(Kind::loop_form, loop.where, "a 'for' loop must follow '{}'", directive.name)
        .note(directive.where, "the directive is here");
  }
  const Override region(cx.frame->jumps.region, cx.frame->jumps.region);
  cx.frame->jumps.guard(Kind::nesting, directive.where,
                        fmt::format("the loop of a '{}' directive", directive.name));
  ir::Stmt result = lower_loop(cx, loop);
  if (directive.family == grammar::Family::omp) compute_step_once(*result.as<ir::Loop>());
  return result;
}

}  // namespace accsh::sema
