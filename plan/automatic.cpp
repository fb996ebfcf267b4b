#include "plan/automatic.hpp"

#include <algorithm>

#include "plan/scalars.hpp"

namespace accsh::plan {
namespace {

bool is_automatic(const Stmt& stmt) {
  return schedule_of(stmt) != nullptr && schedule_of(stmt)->directive.mode == Mode::automatic;
}

/// Whether the host's copy of a value can stand for the device's. Pointers and the members of a struct
/// describe data; an element of an array is data, which a kernel may have changed.
bool is_known_to_host(const Context& context, const ir::Node& node) {
  if (node.op == Op::read) {
    return !context.facts.mappable.contains(node.variable()) ||
           !context.facts.set_on_device.contains(node.variable());
  }
  if (node.op != Op::load || node.type == Scalar::ptr) return true;
  const Expr base = address_of(node.operands[0]).base;
  const ir::Type* type = base->op == Op::load    ? base->access().type
                         : names_variable(*base) ? base->variable()->type
                                                 : nullptr;
  while (type != nullptr && type->element != nullptr) type = type->element;
  return type != nullptr && type->kind == ir::TypeKind::record;
}

bool can_run_on_host(const Context& context, const LaunchTest& test) {
  const auto is_known = [&](const Expr& expr) {
    return !ir::any_node(expr, [&](const ir::Node& node) { return !is_known_to_host(context, node); });
  };
  return std::ranges::all_of(test.conditions, is_known) &&
         std::ranges::all_of(test.overlaps, [&](const auto& overlap) {
           return is_known(overlap.unless) && std::ranges::all_of(overlap.arguments, is_known);
         });
}

std::optional<std::string> find_carried_scalar(const Region& region, const Stmt& loop) {
  const Effects effects(*loop.as<ir::For>());
  for (const ScalarUse& use : classify_scalars(region, loop)) {
    if (use.role != ScalarUse::Role::carried && !effects.takes_address(use.variable)) continue;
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
    Verdict verdict{find_carried_scalar(region, loop)};
    if (!verdict.dependence) verdict = find_dependence(analysed, accesses, *loop.as<ir::For>());
    if (!verdict.test.is_empty() && !(can_test && can_run_on_host(context, verdict.test))) {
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
