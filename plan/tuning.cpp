#include "plan/tuning.hpp"

#include <algorithm>

#include "plan/interleave.hpp"
#include "plan/locality.hpp"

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

/// The innermost loops that the lanes share.
std::vector<ir::For*> vector_loops(Block& code) {
  std::vector<ir::For*> loops;
  ir::edit(code, [&](Stmt& stmt) {
    if (schedule_of(stmt) != nullptr && schedule_of(stmt)->levels.vector) loops.push_back(stmt.as<ir::For>());
  });
  return loops;
}

/// Sixteen bytes in flight from each thread keep the memory of a large GPU busy; many more cost registers.
std::uint32_t strip_length(ir::For& loop) {
  constexpr std::int64_t bytes_in_flight = 16;
  std::int64_t bytes = 0;
  Nest nest(loop);
  for (const NestAccess& access : nest.accesses()) {
    if (!access.is_write && walk_of(access, loop.counter) == Walk::steps) bytes += *access.size;
  }
  if (bytes > 2 * bytes_in_flight) return 2;
  return bytes == 1 ? bytes_in_flight : bytes == 2 || bytes == 3 ? bytes_in_flight / 2 : 4;
}

/// A nest whose inner, sequential loop reads some elements for a whole row and others for a whole column
/// is a product of matrices. A nest that reads down its columns and writes along its rows is a transpose.
void tune_rows(Kernel& kernel, ir::For& rows) {
  const ir::For* columns = tiled_inner_loop(rows);
  if (columns == nullptr) return;
  bool reuses_across = false;
  bool reuses_down = false;
  bool transposes = false;
  std::int64_t size = 4;
  Nest nest(rows);
  for (const NestAccess& access : nest.accesses()) {
    const Walk across = walk_of(access, columns->counter);
    const Walk down = walk_of(access, rows.counter);
    transposes = transposes || (across == Walk::scatters && down == Walk::steps);
    if (access.levels.size() < 3 || walk_of(access, access.levels.back().counter) == Walk::stays) continue;
    reuses_across = reuses_across || across == Walk::stays;
    reuses_down = reuses_down || down == Walk::stays;
    size = std::max(size, access.size.value_or(0));
  }
  constexpr std::int64_t cache_line = 64;
  if (reuses_across && reuses_down && size <= 8) {
    kernel.unroll = size == 4 ? 8 : 4;
    kernel.row_unroll = 8;
    kernel.best_lanes = 32;
    kernel.cpu_tile = {.columns = cache_line / size, .rows = 4};
  } else if (transposes) {
    kernel.best_lanes = kernel.unroll = 8;
    kernel.cpu_tile = {.columns = 8, .rows = 8};
  }
}

/// Where the outer loop walks memory better than the inner one, a thread should take whole rows.
void tune_outer_loop(Kernel& kernel, ir::For& outer) {
  constexpr std::int64_t cpu_strip = 16;
  const auto inner = std::ranges::find_if(outer.body, [](const Stmt& stmt) {
    return stmt.is<ir::For>() && !(schedule_of(stmt) != nullptr && schedule_of(stmt)->joins_outer);
  });
  if (inner == outer.body.end()) return;
  const Walks walks = compare_walks(outer, *inner->as<ir::For>());
  if (!walks.favours_outer() || !walks.steps_with_outer) return;
  if (kernel.has_spare_workers) kernel.best_lanes = 1;
  kernel.cpu_tile.columns = cpu_strip;
}

}  // namespace

void tune(Kernel& kernel) {
  kernel.work = std::max<std::uint64_t>(work_of(kernel.body), 1);
  for (ir::For* loop : vector_loops(kernel.body)) {
    if (can_interleave(*loop) && !ir::contains<ir::For>(loop->body))
      kernel.unroll = std::max(kernel.unroll, strip_length(*loop));
  }
  const auto outermost = std::ranges::find_if(kernel.body, is_parallel_loop);
  if (outermost != kernel.body.end()) {
    ir::For& loop = *outermost->as<ir::For>();
    kernel.layout == KernelInfo::Layout::rows ? tune_rows(kernel, loop) : tune_outer_loop(kernel, loop);
  }
  kernel.steps_per_thread = loads_pointers(kernel.body) ? 8 : 1;
}

void report_tuning(const Context& context, const Kernel& kernel) {
  const auto say = [&](const std::string& text) {
    context.remark(kernel.site.where, "where it is large, {}", text);
  };
  if (kernel.row_unroll > 1) {
    say(fmt::format("a thread computes a tile of up to {} by {} in registers", kernel.row_unroll,
                    kernel.unroll));
  } else if (kernel.unroll > 1) {
    say(fmt::format("a GPU thread runs {} iterations side by side", kernel.unroll));
  }
  if (kernel.best_lanes == 1)
    say("a GPU thread takes a whole inner loop, as the outer one walks memory better");
  if (kernel.best_lanes > 1 && kernel.row_unroll == 1)
    say("a gang takes a square tile, so that reads and writes are both contiguous");
  if (kernel.tally)
    say(fmt::format("each gang adds up its updates of '{}' apart, if that is small",
                    kernel.tally->access.site->name));
}

}  // namespace accsh::plan
