#include "plan/automatic.hpp"

#include <algorithm>

#include "plan/scalars.hpp"

namespace accsh::plan {
namespace {

bool is_automatic(const Stmt& stmt) {
  return schedule_of(stmt) != nullptr && schedule_of(stmt)->directive.mode == Mode::automatic;
}

/// Whether the loop may reach a scalar through a pointer that it does not index.
bool may_reach(const Stmt& loop, const Variable* scalar) {
  const auto is_it = [&](const Expr& address, Scalar type) {
    return address->op != Op::offset && may_alias(type, scalar->scalar);
  };
  bool found = ir::any_stmt(loop, [&](const Stmt& stmt) {
    const auto* store = stmt.as<ir::Store>();
    return store != nullptr && is_it(store->address, store->value->type);
  });
  ir::walk_nodes(loop, [&](const ir::Node& node) {
    found = found || (node.op == Op::load && is_it(node.operands[0], node.type));
  });
  return found;
}

std::optional<std::string> find_carried_scalar(const Context& context, const Region& region,
                                               const Stmt& loop) {
  const Effects effects(*loop.as<ir::For>());
  for (const ScalarUse& use : classify_scalars(region, loop)) {
    const bool has_alias = effects.takes_address(use.variable) ||
                           (context.facts.is_pointed_to(use.variable) && may_reach(loop, use.variable));
    if (use.role != ScalarUse::Role::carried && !has_alias) continue;
    return fmt::format("'{}' carries a value from one iteration to the next, or past the loop",
                       use.variable->name);
  }
  return std::nullopt;
}

void settle_all(const Context& context, Region& region, Block& block) {
  for (Stmt& stmt : block) {
    if (!stmt.is<ir::For>()) {
      ir::for_each_block(stmt, [&](Block& inner) { settle_all(context, region, inner); });
      continue;
    }
    const std::vector<Schedule*> loops = automatic_loops(stmt);
    if (loops.empty()) continue;
    const std::vector<Verdict> verdicts = judge_loops(context, region, stmt, false);
    for (std::size_t k = 0; k < loops.size(); ++k) settle(context, *loops[k], verdicts[k]);
  }
}

}  // namespace

std::vector<Verdict> judge_loops(const Context& context, const Region& region, Stmt& nest, bool can_test) {
  Nest analysed(*nest.as<ir::For>());
  const std::vector<NestAccess> accesses = analysed.accesses();
  std::vector<Verdict> verdicts;
  ir::walk(nest, [&](const Stmt& loop) {
    if (!is_automatic(loop)) return;
    Verdict verdict{find_carried_scalar(context, region, loop)};
    if (!verdict.dependence) verdict = find_dependence(analysed, accesses, *loop.as<ir::For>());
    if (!verdict.test.is_empty() && !can_test) {
      verdict = {"its iterations may overlap, depending on values that the host cannot test"};
    }
    verdicts.push_back(std::move(verdict));
  });
  return verdicts;
}

std::vector<Schedule*> automatic_loops(const Stmt& nest) {
  std::vector<Schedule*> loops;
  ir::walk(nest, [&](const Stmt& stmt) {
    if (is_automatic(stmt)) loops.push_back(stmt.as<ir::For>()->schedule.get());
  });
  return loops;
}

void settle(const Context& context, Schedule& schedule, const Verdict& verdict) {
  const Location where = schedule.directive.where;
  schedule.directive.mode = verdict.dependence ? Mode::sequential : Mode::independent;
  if (verdict.dependence) {
    context.remark(where, "loop over '{}' runs in order: {}; say 'independent' if its iterations are",
                   schedule.index, *verdict.dependence);
  } else {
    context.remark(where, "loop over '{}' is parallel: its iterations are independent{}", schedule.index,
                   verdict.test.is_empty() ? "" : ", if a test at launch finds no overlap");
  }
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
  settle_all(context, region, region.body);
}

}  // namespace accsh::plan
