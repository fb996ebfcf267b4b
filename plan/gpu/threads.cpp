// Shares loops out among the threads of a GPU.
//
// At each place a group of threads runs the same code: the whole gang, one worker's lanes, or a thread
// alone. All of a group compute its scalars and take its branches. A statement with an effect is run by the
// group's first thread, with a barrier before it as well as after: a late thread must still read the old
// value.
//
//     s[0] = x; for j <vector> ...    =>    barrier; if (thread == 0) s[0] = x; barrier; for j from lane by
//     lanes ...

#include <algorithm>
#include <utility>

#include "analysis/mod_ref.hpp"
#include "analysis/polynomial.hpp"
#include "plan/gpu/coarsening.hpp"
#include "plan/gpu/folds.hpp"
#include "plan/gpu/memory.hpp"
#include "plan/schedule/reduced_rows.hpp"
#include "plan/schedule/unroll_and_jam.hpp"

namespace accsh::plan {
namespace {

using Owner = ScratchRequest::Owner;

/// Whether the order of threads could show. It cannot if all that is read is never written, and one store
/// outside the worker and vector loops does all the writing.
bool needs_barriers(const Block& kernel) {
  int effects = 0;
  bool reads_changing_memory = false;
  ir::walk(kernel, [&](const Stmt& stmt) {
    effects += !stmt.is<ir::If, ir::For, ir::Loop, ir::Fold, ir::Barrier>() && has_side_effect(stmt) ? 1 : 0;
    const Levels levels = schedule_of(stmt) != nullptr ? schedule_of(stmt)->levels : Levels{};
    const bool is_inner_loop = levels.vector || (levels.worker && !levels.gang);
    effects += stmt.is<ir::Call, ir::Copy, ir::Atomic>() || (is_inner_loop && has_side_effect(stmt)) ? 1 : 0;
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
        folds_(lowering),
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
                 !ir::contains<ir::Label>(stmt) && !has_exit(stmt)) {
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
    if (const auto fold = fold_of(stmt)) return folds_.across_threads(*fold, out);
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
    std::vector<Variable*> results = ModRef(effects).assigned_outside();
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
    const RowPhase phase = lowering_.variant().row_phase;
    const bool keeps_form =
        phase == RowPhase::none || (phase == RowPhase::short_rows && lowering_.kernel.cuts_rows);
    if (lowering_.kernel.only_reduces_rows && levels.gang && keeps_form)
      return share_reduced_rows(std::move(loop), out);
    const Owner inner = levels.vector || loop.schedule->is_per_thread ? Owner::thread
                        : levels.worker                               ? Owner::worker
                                                                      : group;
    // A kernel that is one nest has nothing before or after it that reads what it writes.
    const bool must_wait =
        lowering_.kernel.layout == KernelInfo::Layout::nested && inner != group && !is_in_reduced_row_;
    if (must_wait) barrier(group, out);
    const LoopShare sharing{is_in_reduced_row_ && lowering_.variant().splits_rows,
                            has_uneven_count(loop, source_), levels.vector && can_unroll_and_jam(loop)};

    loop.body = block(std::move(loop.body), inner);
    emit_share(lowering_, std::move(loop), sharing, out);
    if (must_wait) barrier(group, out);
  }

  /// Every thread of a gang takes the same turns, so its lanes may lie anywhere in it, and no barrier is
  /// needed but those of the folds. A worker past the last row only takes part in those.
  void share_reduced_rows(ir::For loop, Emitter& out) {
    ReducedRow row = take_apart(std::exchange(loop.body, {}));
    const Axis rows = axis_of(loop, {}, out);
    const Expr span = i64(lowering_.variant().workers);
    loop.end = out.keep(loop.end);
    loop.begin = multiply(lowering_.gang_in(0), span);
    loop.step = multiply(lowering_.gangs_in(0), span);

    Emitter body = out.into(loop.body);
    body.emit(ir::Assign{rows.counter, add(rows.first, lowering_.worker())});
    const Expr has_row = less(ir::read(rows.counter), loop.end);
    body.append(std::move(row.declarations));
    is_in_reduced_row_ = true;
    body.emit(ir::If{has_row, block(std::move(row.head), Owner::worker)});
    is_in_reduced_row_ = false;
    ir::If finish{both(has_row, equal(lowering_.lane(), i64(0))), block(std::move(row.tail), Owner::thread)};
    folds_.across_row(row.folds, {std::move(finish), out.where()}, body);
    out.emit(std::move(loop));
  }

  Lowering& lowering_;
  GpuMemory memory_;
  GpuFolds folds_;
  const Block source_;
  bool needs_barriers_;

  bool is_in_reduced_row_ = false;
};

}  // namespace

void share_among_threads(Lowering& lowering) { Threads(lowering).run(); }

}  // namespace accsh::plan
