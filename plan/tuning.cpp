#include "plan/tuning.hpp"

#include <algorithm>

#include "plan/interleave.hpp"

namespace accsh::plan {
namespace {

constexpr std::uint64_t most_work = std::uint64_t{1} << 24;

/// Rough operations in one run of a block. Loops of the same index space count as one iteration.
std::uint64_t work_of(const Block& block) {
  constexpr std::uint64_t unknown_trips = 256;
  constexpr std::uint64_t call_work = 100;
  constexpr std::uint64_t math_work = 10;
  std::uint64_t total = 0;
  for (const Stmt& stmt : block) {
    std::uint64_t own = stmt.is<ir::Call>() ? call_work : stmt.is<ir::Store, ir::Atomic>() ? 1 : 0;
    ir::for_each_operand(stmt, [&](const Expr& expr) {
      ir::walk_nodes(expr, [&](const ir::Node& node) {
        const bool counts = node.op == Op::load || (is_float(node.type) && !node.operands.empty());
        own += node.op == Op::math || node.op == Op::divide ? math_work : counts ? 1 : 0;
      });
    });
    std::uint64_t trips = stmt.is<ir::Loop>() ? unknown_trips : 1;
    if (const auto* loop = stmt.as<ir::For>()) {
      const bool is_counted_apart =
          loop->schedule && (loop->schedule->levels.gang || loop->schedule->joins_outer);
      trips = is_counted_apart
                  ? 1
                  : static_cast<std::uint64_t>(ir::constant_of(loop->end).value_or(unknown_trips));
    }
    ir::for_each_block(stmt,
                       [&](const Block& inner) { own += std::min(trips, most_work) * (work_of(inner) + 1); });
    total = std::min(total + own, most_work);
  }
  return total;
}

}  // namespace

void tune(Kernel& kernel) {
  kernel.work = std::max<std::uint64_t>(work_of(kernel.body), 1);
  const bool interleaves = ir::any_stmt(kernel.body, [](const Stmt& stmt) {
    return schedule_of(stmt) != nullptr && schedule_of(stmt)->levels.vector &&
           can_interleave(*stmt.as<ir::For>());
  });
  // Four loads in flight from each thread keep the memory of a large GPU busy.
  kernel.unroll = interleaves ? 4 : 1;

  bool loads_pointers = false;
  ir::walk_nodes(kernel.body, [&](const ir::Node& node) {
    loads_pointers |= node.op == Op::load && node.type == Scalar::ptr;
  });
  kernel.steps_per_thread = loads_pointers ? 8 : 1;
}

}  // namespace accsh::plan
