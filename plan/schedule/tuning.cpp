#include "plan/schedule/tuning.hpp"

#include <algorithm>

#include "analysis/locality.hpp"
#include "plan/gpu/folds.hpp"
#include "plan/gpu/memory.hpp"
#include "plan/gpu/uneven_rows.hpp"
#include "plan/parallelize/tight_nest.hpp"
#include "plan/schedule/brief.hpp"
#include "plan/schedule/peel.hpp"
#include "plan/schedule/product.hpp"
#include "plan/schedule/reduced_rows.hpp"
#include "plan/schedule/unroll_and_jam.hpp"
#include "plan/schedule/windows.hpp"

namespace accsh::plan {
namespace {

/// Rough operations in one run of a block. Loops of the same index space count as one iteration.
std::uint64_t work_in(const Block& block) {
  constexpr std::uint64_t unknown_trips = 256, call_work = 100, math_work = 10;
  const WorkModel model{
      .most = std::uint64_t{1} << 24,
      .weigh =
          [](const Cost& cost) {
            return cost.accesses + cost.arithmetic + math_work * (cost.math + cost.divisions);
          },
      .extra = [](const Stmt& stmt) { return Work{stmt.is<ir::Call, ir::Fold>() ? call_work : 0}; },
      .trips =
          [&](const Stmt& loop) {
            const Schedule* schedule = schedule_of(loop);
            const bool is_counted_apart =
                schedule != nullptr && (schedule->levels.gang || schedule->joins_outer);
            return is_counted_apart ? 1 : constant_trips(loop).value_or(unknown_trips);
          }};
  return work_of(block, model).amount;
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
  Nest nest(loop, Nest::Trust::guesses);
  const std::vector<NestAccess> accesses = nest.accesses();
  if (accesses.empty()) return 8;
  for (const NestAccess& access : accesses) {
    if (!access.is_write && stride_of(access, loop.counter) == Stride::unit) bytes += *access.size;
  }
  if (bytes > 2 * bytes_in_flight) return 2;
  return bytes == 1 ? bytes_in_flight : bytes == 2 || bytes == 3 ? bytes_in_flight / 2 : 4;
}

/// Whether a read moves with an inner loop just as it does with `counter`, as in a convolution. The first
/// `depth` loops around it are not inner ones.
bool slides(const std::vector<NestAccess>& accesses, const Variable* counter, std::size_t depth) {
  return std::ranges::any_of(accesses, [&](const NestAccess& access) {
    const Polynomial stride = access.address.offset.coefficient(counter);
    for (std::size_t d = depth; d < access.levels.size() && !access.is_write && !stride.is_zero(); ++d) {
      const Polynomial inner = access.address.offset.coefficient(access.levels[d].counter);
      if (inner == stride || (inner + stride).is_zero()) return true;
    }
    return false;
  });
}

/// Whether an iteration reads what one a few steps of `counter` away reads too, as in a stencil.
bool shares_reads(const std::vector<NestAccess>& accesses, const Variable* counter) {
  return std::ranges::any_of(accesses, [&](const NestAccess& a) {
    const Polynomial stride = a.address.offset.coefficient(counter);
    return !a.is_write && !stride.is_zero() && std::ranges::any_of(accesses, [&](const NestAccess& b) {
      return !b.is_write && ir::same(a.address.base, b.address.base) &&
             (a.address.offset - b.address.offset).ratio_to(stride).value_or(0) != 0;
    });
  });
}

bool are_affine(const Nest& nest, const std::vector<NestAccess>& accesses) {
  return std::ranges::all_of(accesses, [&](const NestAccess& access) {
    return nest.affine(access.address.offset, access.levels).has_value();
  });
}

/// Gives a thread a tile of the outermost loop whose iterations share what they read.
void tune_stencil(Kernel& kernel, const std::vector<NestAccess>& accesses,
                  const std::vector<ir::For*>& loops) {
  kernel.slides = slides(accesses, loops.back()->counter, loops.size());
  if (kernel.slides) kernel.unroll = 4;
  const auto shares = std::find_if(loops.begin(), loops.end() - 1, [&](const ir::For* loop) {
    return slides(accesses, loop->counter, loops.size()) || shares_reads(accesses, loop->counter);
  });
  if (shares == loops.end() - 1) return;

  kernel.tiled_depth = static_cast<std::size_t>(shares - loops.begin());
  kernel.row_unroll = 4;
  if (!kernel.slides) kernel.unroll = 1;
}

/// The same for a nest whose indices are clamped or periodic, judged by its interior. Its tiles keep those
/// indices, which are the same expressions for all that share an element: a version for the interior would
/// leave the threads at the edges to hold up their warps.
void tune_interior(Kernel& kernel, ir::For rows) {
  ir::Arena arena;
  Block unused;
  Emitter out(arena, unused, {});
  const std::vector<ir::For*> loops = tileable_nest(rows);
  const ModRef around(rows);
  // As in a tile, what stands between the loops is inside the last.
  for (std::size_t d = loops.size() - 1; d-- > 0;) {
    Block between(loops[d]->body.begin(), loops[d]->body.end() - 1);
    std::erase_if(between, [&](const Stmt& stmt) {
      return stmt.is<ir::Declare>() &&
             std::ranges::count(loops, stmt.as<ir::Declare>()->variable, &ir::For::counter) != 0;
    });
    loops.back()->body.insert(loops.back()->body.begin(), between.begin(), between.end());
  }
  std::optional<Interior> interior =
      peel_edges(*loops.back(), {[&](const Expr& value) { return around.is_invariant(value); }, true}, out);
  if (!interior) return;
  loops.back()->body = std::move(interior->body);
  Nest nest(rows, Nest::Trust::guesses);
  const std::vector<NestAccess> accesses = nest.accesses();
  if (!are_affine(nest, accesses)) return;
  tune_stencil(kernel, accesses, loops);
  kernel.has_edges = kernel.row_unroll > 1;
}

void tune_rows(Kernel& kernel, ir::For& rows) {
  constexpr std::int64_t cache_line = 64;
  const std::vector<ir::For*> loops = tileable_nest(rows);
  if (loops.empty()) return;
  Nest nest(rows, Nest::Trust::guesses);
  const std::vector<NestAccess> accesses = nest.accesses();
  const auto transposes = [&](const NestAccess& access) {
    return stride_of(access, loops.back()->counter) == Stride::strided &&
           stride_of(access, loops[loops.size() - 2]->counter) == Stride::unit;
  };
  if (const std::int64_t size = product_element(accesses, loops)) {
    kernel.unroll = size == 4 ? 8 : 4;
    kernel.row_unroll = 8;
    kernel.tiled_depth = loops.size() - 2;
    kernel.best_lanes = 32;
    kernel.best_threads = 128;
    kernel.cpu_tile = {.columns = cache_line / size, .rows = 4};
  } else if (std::ranges::any_of(accesses, transposes)) {
    kernel.best_lanes = kernel.unroll = 8;
    kernel.cpu_tile = {.columns = 8, .rows = 8};
  } else if (!loads_pointers(rows.body)) {
    if (!are_affine(nest, accesses)) tune_interior(kernel, rows);
    if (!kernel.has_edges) tune_stencil(kernel, accesses, loops);
  }
}

/// The copies of a warp keep enough loads in flight, and take shared memory for each of its threads.
void tune_staging(Kernel& kernel) {
  if (kernel.layout == KernelInfo::Layout::nested || kernel.row_unroll > 1 || kernel.best_lanes != 0 ||
      kernel.histogram)
    return;
  for (ir::For* loop : vector_loops(kernel.body)) {
    const std::vector<Window> windows = Windows(*loop, Nest::Trust::guesses, warp).all();
    if (windows.empty()) continue;
    kernel.is_staged = true;
    kernel.unroll = 1;
    kernel.best_lanes = warp;
    kernel.best_threads = 4 * warp;
    while (kernel.best_threads > warp && shared_bytes_of(windows) * kernel.best_threads > most_staged_bytes)
      kernel.best_threads /= 2;
  }
}

/// Where the outer loop walks memory better than the inner one, a thread should take whole rows.
void tune_outer_loop(Kernel& kernel, ir::For& outer) {
  constexpr std::int64_t cpu_strip = 16;
  ir::For* last = &outer;
  while (!last->body.empty() && is_parallel_loop(last->body.back()) &&
         schedule_of(last->body.back())->joins_outer)
    last = last->body.back().as<ir::For>();
  kernel.only_reduces_rows = kernel.has_spare_workers && is_reduced_row(last->body);
  kernel.has_fixed_rows = kernel.only_reduces_rows && !kernel.reduces_across_gangs;
  const auto inner = std::ranges::find_if(last->body, [](const Stmt& stmt) { return stmt.is<ir::For>(); });
  if (inner == last->body.end()) return;

  Nest nest(*last, Nest::Trust::guesses);
  if (kernel.layout == KernelInfo::Layout::flat && can_unroll_and_jam(*last) &&
      slides(nest.accesses(), last->counter, 1)) {
    kernel.slides = true;
    kernel.unroll = 8;
  }
  const Locality walks = compare_locality(*last, *inner->as<ir::For>());
  if (!walks.favours_outer()) return;
  kernel.has_column_rows = walks.steps_with_outer;
  kernel.has_shared_rows = !walks.steps_with_outer && !has_uneven_count(*inner->as<ir::For>(), kernel.body);
  if (kernel.only_reduces_rows && kernel.unroll > 1 && (kernel.has_column_rows || kernel.has_shared_rows))
    kernel.unroll = kernel.has_column_rows ? 16 : 8;
  if (walks.steps_with_outer && last == &outer) kernel.cpu_tile.columns = cpu_strip;
}

}  // namespace

void tune(Kernel& kernel) {
  kernel.work = std::max<std::uint64_t>(work_in(kernel.body), 1);
  find_brief_launches(kernel);
  for (ir::For* loop : vector_loops(kernel.body)) {
    if (can_unroll_and_jam(*loop) && !ir::contains<ir::For>(loop->body))
      kernel.unroll = std::max(kernel.unroll, strip_length(*loop));
  }
  const auto outermost = std::ranges::find_if(kernel.body, is_parallel_loop);
  if (outermost != kernel.body.end()) {
    ir::For& loop = *outermost->as<ir::For>();
    kernel.layout == KernelInfo::Layout::rows ? tune_rows(kernel, loop) : tune_outer_loop(kernel, loop);
  }

  if (kernel.pipeline->is_on(Pass::stage)) tune_staging(kernel);
  // Iterations that are otherwise independent add to a thread's array of partial results in turn.
  for (const Variable* local : declared(kernel.body)) {
    if (local->in_memory() && local->is_accumulator) kernel.unroll = kernel.row_unroll = 1;
  }
  const bool has_uneven_counts = std::ranges::any_of(
      vector_loops(kernel.body), [&](const ir::For* loop) { return has_uneven_count(*loop, kernel.body); });
  kernel.steps_per_thread = loads_pointers(kernel.body) ? 8 : has_uneven_counts ? 4 : 1;
  if (kernel.pipeline->is_on(Pass::balance_rows)) find_uneven_rows(kernel);
}

void report_tuning(const Context& context, const Kernel& kernel) {
  const auto say = [&](const std::string& text) {
    context.remark(kernel.site.where, "where it is large, {}", text);
  };
  if (kernel.product) {
    say(fmt::format("a gang computes a tile of the product from operands in shared memory{}",
                    kernel.product->suits_tensor_cores ? ", on tensor cores if the GPU has them" : ""));
  } else if (kernel.row_unroll > 1) {
    say(fmt::format("a GPU thread computes a tile of up to {} by {} in registers", kernel.row_unroll,
                    kernel.unroll));
  } else if (kernel.unroll > 1) {
    say(fmt::format("a GPU thread runs {} iterations side by side", kernel.unroll));
  }
  if (const CpuTile& tile = kernel.cpu_tile; tile.rows > 1) {
    say(fmt::format("a CPU thread computes a tile of {} by {} at a time", tile.rows, tile.columns));
  } else if (tile.columns > 1) {
    say(fmt::format("a CPU thread runs {} iterations of the outer loop side by side", tile.columns));
  }
  if (!kernel.sizes.empty())
    say("the GPU's code is made for its very sizes, with wide loads where they are aligned");
  if (kernel.has_spare_workers && kernel.has_column_rows)
    say("a warp takes neighbouring iterations of the outer loop, which walks memory better");
  if (kernel.only_reduces_rows && kernel.has_shared_rows)
    say("a warp takes many iterations of the outer loop, and loads once what they all read");
  if (kernel.has_edges)
    say("a tile computes each clamped or periodic index once, and loads each element once");
  if (kernel.has_uneven_rows) {
    say(kernel.cuts_rows
            ? "a row that is much longer than the rest is cut into pieces, for the warps of many gangs"
            : "a row that is much longer than the rest gets a warp or a whole gang");
  }
  const auto is_interleaved = [](const Stmt& stmt) {
    return stmt.is<ir::Declare>() && !fits_stack(*stmt.as<ir::Declare>());
  };
  const auto has_private_arrays = [&](const Stmt& stmt) {
    return schedule_of(stmt) != nullptr && schedule_of(stmt)->levels.vector &&
           ir::any_stmt(stmt, is_interleaved);
  };
  if (context.pipeline().is_on(Pass::interleave) && ir::any_stmt(kernel.body, has_private_arrays))
    say("the private arrays of a warp's threads are interleaved, if their elements are used one by one");
  if (kernel.is_staged)
    say("a warp moves its threads' structs or rows through shared memory, so that its accesses are "
        "contiguous");
  if (kernel.has_fixed_rows) say("several gangs share each reduction if the outer loop cannot fill the GPU");
  if (kernel.best_lanes > 1 && kernel.row_unroll == 1 && !kernel.is_staged)
    say("a gang takes a square tile, so that reads and writes are both contiguous");
  if (kernel.histogram)
    say(fmt::format("each gang adds up its updates of '{}' apart, if that is small",
                    kernel.histogram->access.site->name));
}

}  // namespace accsh::plan
