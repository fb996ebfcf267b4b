// Shares loops out among the threads of a GPU.
//
// At each place a group of threads runs the same code: the whole gang, one worker's lanes, or a thread
// alone. All of a group compute its scalars and take its branches. A statement with an effect is run by the
// group's first thread, with a barrier before it as well as after: a late thread must still read the old
// value.
#include <algorithm>
#include <utility>

#include "plan/effects.hpp"
#include "plan/gpu_memory.hpp"
#include "plan/interleave.hpp"
#include "plan/polynomial.hpp"
#include "plan/reduce.hpp"

namespace accsh::plan {
namespace {

using Owner = ScratchRequest::Owner;

constexpr std::uint32_t warp = 32;

bool needs_whole_group(const Stmt& stmt) {
  const Schedule* schedule = schedule_of(stmt);
  return fold_of(stmt) || (schedule != nullptr && (schedule->levels.any() || schedule->is_per_thread));
}

/// Whether the order of threads could show. It cannot if all that is read is never written, and one store
/// outside the vector loops does all the writing.
bool needs_barriers(const Block& kernel) {
  int effects = 0;
  bool reads_changing_memory = false;
  ir::walk(kernel, [&](const Stmt& stmt) {
    effects += !stmt.is<ir::If, ir::For, ir::Loop>() && !fold_of(stmt) && has_side_effect(stmt) ? 1 : 0;
    const bool is_vector_loop = schedule_of(stmt) != nullptr && schedule_of(stmt)->levels.vector;
    effects += (stmt.is<ir::Call, ir::Copy, ir::Atomic>() && !fold_of(stmt)) ||
                       (is_vector_loop && has_side_effect(stmt))
                   ? 1
                   : 0;
  });
  ir::walk_nodes(kernel, [&](const ir::Node& node) {
    const Expr base = node.op == Op::load ? address_of(node.operands[0]).base : nullptr;
    const bool is_constant =
        base && base->op == Op::read && base->variable()->is_unaliased && base->variable()->is_read_only;
    reads_changing_memory = reads_changing_memory || (base && !is_constant) ||
                            (names_variable(node) && node.variable()->in_memory());
  });
  return effects > 1 || reads_changing_memory;
}

class Threads {
 public:
  explicit Threads(Lowering& lowering)
      : lowering_(lowering),
        memory_(lowering),
        source_(lowering.body()),
        needs_barriers_(needs_barriers(source_)) {}

  void run() {
    lowering_.body() = block(std::move(lowering_.body()), Owner::gang);
    memory_.finish();
  }

 private:
  [[nodiscard]] std::uint32_t size_of(Owner group) const {
    return group == Owner::gang     ? lowering_.threads()
           : group == Owner::worker ? lowering_.variant().lanes
                                    : 1;
  }

  Block block(Block code, Owner group) {
    Block result;
    Block effects;  // For the first thread to run together.
    for (Stmt& stmt : code) {
      Emitter out(lowering_.arena(), result, stmt.where);
      const auto* declare = stmt.as<ir::Declare>();
      if (declare != nullptr && !declare->variable->in_memory()) {
        out.append(std::move(stmt));
      } else if (size_of(group) > 1 && has_side_effect(stmt) && !ir::any_stmt(stmt, needs_whole_group) &&
                 !ir::contains<ir::Label>(stmt) && !has_exit({stmt})) {
        effects.push_back(std::move(stmt));
      } else {
        run_in_first_thread(std::exchange(effects, {}), group, out);
        statement(stmt, group, out);
      }
    }
    Emitter out(lowering_.arena(), result, lowering_.kernel.site.where);
    run_in_first_thread(std::move(effects), group, out);
    return result;
  }

  void statement(Stmt& stmt, Owner group, Emitter& out) {
    if (const auto* declare = stmt.as<ir::Declare>()) {
      const bool is_own = declare->variable->is_accumulator && declare->variable->scalar == Scalar::none;
      return memory_.place(*declare, is_own || size_of(group) == 1 ? Owner::thread : group, out);
    }
    if (const auto fold = fold_of(stmt)) return fold_across_threads(*fold, out);
    if (stmt.is<ir::For>() && needs_whole_group(stmt))
      return share_out(std::move(*stmt.as<ir::For>()), group, out);
    ir::for_each_block(stmt, [&](Block& inner) { inner = block(std::move(inner), group); });
    out.append(std::move(stmt));
  }

  void barrier(Owner group, Emitter& out) const {
    if (size_of(group) > 1 && needs_barriers_)
      out.emit(ir::Barrier{size_of(group) <= warp ? size_of(group) : 0});
  }

  void run_in_first_thread(Block effects, Owner group, Emitter& out) {
    if (effects.empty()) return;
    std::vector<Variable*> results = Effects(effects).assigned_outside();
    std::erase_if(results, [](const Variable* variable) { return variable->in_memory(); });
    const Expr place = group == Owner::gang ? lowering_.thread() : lowering_.lane();
    barrier(group, out);
    out.emit(ir::If{equal(place, i64(0)), block(std::move(effects), Owner::thread), {}});
    barrier(group, out);
    if (size_of(group) > warp) {
      if (!results.empty()) out.emit(ir::Broadcast{std::move(results)});
      return;
    }
    for (Variable* result : results) out.emit(ir::Shuffle{result, ir::read(result), size_of(group)});
  }

  void share_out(ir::For loop, Owner group, Emitter& out) {
    const Levels levels = loop.schedule->levels;
    const Owner inner = levels.vector || loop.schedule->is_per_thread ? Owner::thread
                        : levels.worker                               ? Owner::worker
                                                                      : group;
    ir::For* columns = lowering_.variant().row_unroll > 1 ? tiled_inner_loop(loop) : nullptr;
    if (columns != nullptr) {
      columns->body = block(std::move(columns->body), Owner::thread);
      const Strip down = take_share(loop, lowering_.variant().row_unroll, out);
      interleave_tile(loop, down, take_share(*columns, lowering_.variant().unroll, out), out);
    } else {
      const bool interleaves = levels.vector && lowering_.variant().row_unroll == 1 && can_interleave(loop);
      const bool is_uneven = has_uneven_count(loop, source_);
      loop.body = block(std::move(loop.body), inner);
      const Strip strip = take_share(loop, interleaves ? lowering_.variant().unroll : 1, out);
      if (strip.iterations > 1) interleave(loop, strip, is_uneven, out);
    }

    // A kernel that is one nest has nothing before or after it that reads what it writes.
    const bool must_wait = lowering_.kernel.layout == KernelInfo::Layout::nested && inner != group;
    if (must_wait) barrier(group, out);
    out.emit(std::move(loop));
    if (must_wait) barrier(group, out);
  }

  /// Leaves the loop with this thread's turns, each of which begins a strip of `iterations`.
  Strip take_share(ir::For& loop, std::int64_t iterations, Emitter& out) const {
    const Schedule& schedule = *loop.schedule;
    const Levels levels = schedule.levels;
    const std::int64_t lanes = levels.vector ? lowering_.variant().lanes : 1;
    const std::int64_t threads = lanes * (levels.worker ? lowering_.variant().workers : 1);
    const Expr thread = add(levels.worker ? multiply(lowering_.worker(), i64(lanes)) : i64(0),
                            levels.vector ? lowering_.lane() : i64(0));
    const Expr span = i64(threads * iterations);
    loop.end = out.keep(loop.end);
    loop.begin =
        add(levels.gang ? multiply(lowering_.gang_in(schedule.gang_dimension), span) : i64(0), thread);
    loop.step = multiply(levels.gang ? lowering_.gangs_in(schedule.gang_dimension) : i64(1), span);
    return {iterations, threads};
  }

  /// A butterfly gives every thread the same bits, as the operators commute.
  static void fold_in_warp(const Fold& fold, std::uint32_t threads, Emitter& out) {
    for (std::uint32_t distance = threads / 2; distance > 0; distance /= 2) {
      Variable* other = out.declare(fold.number.type);
      out.emit(ir::Shuffle{other, ir::read(fold.variable), threads, distance});
      out.emit(ir::Assign{fold.variable,
                          combined(fold.op, fold.number, ir::read(fold.variable), ir::read(other))});
    }
  }

  void fold_across_threads(const Fold& fold, Emitter& out) {
    const Scalar type = fold.number.type;
    const Expr neutral = identity(fold.op, fold.number);
    // The lanes of a worker loop all hold their worker's value.
    if (!fold.levels.vector)
      out.emit(ir::Assign{fold.variable,
                          ir::select(equal(lowering_.lane(), i64(0)), ir::read(fold.variable), neutral)});
    const std::uint32_t threads = size_of(fold.levels.worker ? Owner::gang : Owner::worker);
    fold_in_warp(fold, std::min(threads, warp), out);
    if (threads <= warp) return;

    constexpr std::uint64_t widest = 32;
    if (!warp_results_) warp_results_ = memory_.shared(widest * (threads / warp));
    const Expr place = ir::binary(Op::bit_and, lowering_.thread(), i64(warp - 1));
    const auto slot = [&](const Expr& index) {
      return ir::offset(warp_results_, multiply(index, i64(accsh::size_of(type))));
    };
    const ir::Store store{slot(divide(lowering_.thread(), i64(warp))), ir::read(fold.variable),
                          ir::trusted(type)};
    out.emit(ir::If{equal(place, i64(0)), {{store, out.where()}}, {}});
    out.emit(ir::Barrier{});
    out.emit(ir::Assign{fold.variable, ir::select(less(place, i64(threads / warp)),
                                                  ir::load(type, slot(place), ir::trusted(type)), neutral)});
    out.emit(ir::Barrier{});
    fold_in_warp(fold, warp, out);
  }

  Lowering& lowering_;
  GpuMemory memory_;
  const Block source_;
  bool needs_barriers_;
  Expr warp_results_;
};

}  // namespace

void share_among_threads(Lowering& lowering) { Threads(lowering).run(); }

}  // namespace accsh::plan
