#include "plan/parallelize/automatic.hpp"

#include "plan/bounds/range_test.hpp"
#include "plan/normalize/count_loops.hpp"
#include "plan/parallelize/scalars.hpp"

namespace accsh::plan {
namespace {

bool is_automatic(const Stmt& stmt) {
  return schedule_of(stmt) != nullptr && schedule_of(stmt)->directive.mode == Mode::automatic;
}

Verdict judge_scalars(const RegionAnalyses& analyses, const Stmt& loop, bool is_outermost,
                      std::vector<Expr>& skipped) {
  Verdict verdict;
  for (const ScalarUse& use : classify_scalars(analyses, loop)) {
    const std::string& name = use.variable->name;
    if (use.role == ScalarUse::Role::accumulated && use.accumulation.depends_on_nan) {
      return {fmt::format(
          "what '{}' becomes after a NaN depends on the order; use fmax or fmin, or a 'reduction' clause",
          name)};
    }
    if (use.role == ScalarUse::Role::carried || (use.condition && !is_outermost))
      return {fmt::format("'{}' carries a value from one iteration to the next, or past the loop", name)};
    if (use.condition) verdict.test.include(use.condition);
    skipped.insert(skipped.end(), use.accumulation.skipped.begin(), use.accumulation.skipped.end());
  }
  return verdict;
}

void find_nests(Block& block, std::vector<Stmt*>& nests) {
  for (Stmt& stmt : block) {
    if (stmt.is<ir::For>()) {
      nests.push_back(&stmt);
    } else {
      ir::for_each_block(stmt, [&](Block& inner) { find_nests(inner, nests); });
    }
  }
}

}  // namespace

std::vector<Verdict> judge_loops(const Context& context, const RegionAnalyses& analyses, Stmt& nest,
                                 bool can_test) {
  std::optional<Dependences> dependences;
  const auto judge = [&](const Stmt& loop) -> Verdict {
    if (!context.pipeline().is_on(Pass::parallelize)) return {"the pass 'parallelize' is off"};
    std::vector<Expr> skipped;
    Verdict scalars = judge_scalars(analyses, loop, can_test && &loop == &nest, skipped);
    if (scalars.dependence) return scalars;
    if (!dependences) dependences.emplace(*nest.as<ir::For>(), analyses.points_to(), can_test);
    Verdict memory = dependences->judge(*loop.as<ir::For>(), skipped);
    if (memory.dependence) return memory;
    if (memory.test.reads_row_pointers && context.facts.moves_pointers())
      return {"its rows may overlap, and the host cannot test pointers that a kernel may have set"};
    memory.test.include(scalars.test);
    return memory;
  };
  std::vector<Verdict> verdicts;
  ir::walk(nest, [&](const Stmt& loop) {
    if (is_automatic(loop)) verdicts.push_back(judge(loop));
  });
  return verdicts;
}

std::vector<ir::For*> automatic_loops(Stmt& nest) {
  std::vector<ir::For*> loops;
  const auto note = [&](Stmt& stmt) {
    if (is_automatic(stmt)) loops.push_back(stmt.as<ir::For>());
  };
  note(nest);
  ir::for_each_block(nest, [&](Block& inner) { ir::edit(inner, note); });
  return loops;
}

void settle(const Context& context, ir::For& loop, const Verdict& verdict) {
  Schedule& schedule = *loop.schedule;
  schedule.is_proved = !verdict.dependence;
  schedule.directive.mode = schedule.is_proved ? Mode::independent : Mode::sequential;
  if (schedule.is_proved) confirm_count(loop);
  report_verdict(context, schedule, verdict);
}

void report_verdict(const Context& context, const Schedule& schedule, const Verdict& verdict) {
  const Location where = schedule.directive.where;
  if (verdict.dependence) {
    context.remark(where, "loop over '{}' runs in order: {}; say 'independent' if its iterations are",
                   schedule.index, *verdict.dependence);
  } else {
    context.remark(where, "loop over '{}' is parallel: its iterations are independent{}", schedule.index,
                   verdict.test.is_empty() ? "" : ", if a test at launch finds no overlap");
  }
}

Expr emit_launch_test(const Context& context, const LaunchTest& test, Emitter& out) {
  Conjunction all(out);
  for (const Expr& condition : test.conditions) all.require(condition);
  for (const LaunchTest::Overlap& overlap : test.overlaps) {
    std::vector<Expr> arguments;
    arguments.reserve(overlap.arguments.size());
    for (const Expr& argument : overlap.arguments) arguments.push_back(all.keep(argument));
    Variable* is_met = out.variable(all.safe(overlap.unless));
    Block ask;
    Emitter asking = out.into(ask);
    asking.emit(ir::Assign{
        is_met, ir::truth(asking.call(context.builtin(ir::directive_call::apart), std::move(arguments)))});
    out.emit(ir::If{both(all.holds(), ir::logical_not(ir::read(is_met))), std::move(ask), {}});
    all.require(ir::read(is_met));
  }
  return all.holds();
}

void emit_versions(const Context& context, const LaunchTest& test, Emitter& out,
                   const std::function<void(Emitter&)>& best, const std::function<void(Emitter&)>& other) {
  if (test.is_empty()) return best(out);
  ir::If branch{emit_launch_test(context, test, out)};
  Emitter first = out.into(branch.then);
  Emitter second = out.into(branch.otherwise);
  best(first);
  const std::size_t remarks = context.remarks.size();
  other(second);
  context.remarks.resize(remarks);
  out.emit(std::move(branch));
}

void settle_automatic_loops(const Context& context, Region& region) {
  const RegionAnalyses analyses(region);
  std::vector<Stmt*> nests;
  find_nests(region.body, nests);
  for (Stmt* nest : nests) {
    const std::vector<Verdict> verdicts = judge_loops(context, analyses, *nest, false);
    const std::vector<ir::For*> loops = automatic_loops(*nest);
    for (std::size_t k = 0; k < loops.size(); ++k) settle(context, *loops[k], verdicts[k]);
  }
}

}  // namespace accsh::plan
