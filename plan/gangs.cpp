// Shares loops out where a gang is one thread of the host.
#include "plan/effects.hpp"
#include "plan/lowering.hpp"
#include "plan/reduce.hpp"

namespace accsh::plan {
namespace {

/// Iterations that use one copy of some memory in turn must not become lanes of one instruction.
bool can_use_simd(const ir::For& loop, const VariableSet& locals) {
  const auto is_obstacle = [](const Stmt& stmt) {
    return stmt.is<ir::Call, ir::Atomic, ir::For, ir::Loop>();
  };
  if (!loop.schedule->is_parallel() || !loop.schedule->carried.empty() ||
      ir::any_stmt(loop.body, is_obstacle))
    return false;
  for (Variable* variable : locals) {
    if (variable->in_memory()) return false;
  }
  return true;
}

}  // namespace

void share_among_gangs(Lowering& lowering) {
  const VariableSet locals = declared(lowering.body());
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    if (fold_of(stmt)) return;
    auto* loop = stmt.as<ir::For>();
    if (loop == nullptr || !loop->schedule) return out.append(std::move(stmt));

    const Schedule& schedule = *loop->schedule;
    loop->is_simd = !lowering.kernel.has_lone_threads && can_use_simd(*loop, locals);
    if (schedule.levels.gang && !lowering.variant().one_gang) {
      const Expr gang = lowering.gang_in(schedule.gang_dimension);
      const Expr gangs = lowering.gangs_in(schedule.gang_dimension);
      const Expr count = out.keep(loop->end);
      const Expr each = out.keep(divide(count, gangs));
      const Expr spare = out.keep(subtract(count, multiply(each, gangs)));
      loop->begin = out.keep(add(multiply(gang, each), minimum(gang, spare)));
      loop->end = add(add(loop->begin, each), wide(less(gang, spare)));
    }
    out.append(std::move(stmt));
  });
}

}  // namespace accsh::plan
