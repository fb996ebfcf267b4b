#include "plan/gpu/coarsening.hpp"

#include <algorithm>
#include <utility>

#include "analysis/locality.hpp"
#include "plan/bounds/gather_checks.hpp"
#include "plan/bounds/range_test.hpp"

namespace accsh::plan {
namespace {

constexpr std::int64_t cache_line = 128;

/// An access that moves by its own size from one iteration to the next.
struct Stream {
  std::int64_t size = 1;
  std::int64_t modulus = 1;  ///< Each row's address is `start` modulo this.
  std::int64_t start = 0;
  bool is_write = false;
};

Stream stream_of(const Lowering& lowering, const NestAccess& access, const Variable* counter) {
  const Expr& base = access.address.base;
  const Polynomial rest = access.address.offset.without(counter);
  Stream stream{.size = *access.size, .is_write = access.is_write};
  if (!is_argument(base) || !lowering.variant().known_of(base->variable()->index).begins_block) return stream;
  // A block is sure to be aligned only to the widest access, but mostly begins a line.
  stream.modulus = cache_line;
  while (!(rest - Polynomial(rest.constant_term())).is_multiple_of(stream.modulus)) stream.modulus /= 2;
  stream.start = rest.constant_term() & (stream.modulus - 1);
  return stream;
}

/// Nothing if some access moves in another way.
std::vector<Stream> streams_of(const Lowering& lowering, ir::For& loop) {
  std::vector<Stream> streams;
  Nest nest(loop, Nest::Trust::guesses);
  for (const NestAccess& access : nest.accesses()) {
    const Stride stride = stride_of(access, loop.counter);
    // Scattered atomics go one by one, however the iterations lie.
    if (stride == Stride::uniform || (stride == Stride::strided && access.atomic != nullptr)) continue;
    if (!access.size || access.address.offset.coefficient(loop.counter).as_constant() != access.size)
      return {};
    streams.push_back(stream_of(lowering, access, loop.counter));
  }
  return streams;
}

/// Whether some address depends on what the loop itself loads.
bool gathers(ir::For& loop) {
  Nest nest(loop, Nest::Trust::guesses);
  return std::ranges::any_of(nest.accesses(), [&](const NestAccess& access) {
    return !nest.affine(access.address.offset, access.levels);
  });
}

ir::For copy_of(const ir::For& loop, Emitter& out) {
  ir::For copy = loop;
  VariableMap names{{loop.counter, copy.counter = out.declare(Scalar::i64)}};
  copy.body = clone(loop.body, out.arena(), names);
  return copy;
}

void cut_into_tiles(const std::vector<ir::For*>& nest, std::size_t depth, std::int64_t height, Emitter& out) {
  ir::For& cut = *nest[depth];
  ir::For& last = *nest.back();
  const Expr end = out.keep(cut.end);
  ir::For rows{.counter = std::exchange(cut.counter, out.declare(Scalar::i64)),
               .step = i64(1),
               .schedule = std::make_shared<Schedule>(
                   Schedule{.directive = {.mode = Mode::sequential}, .is_tile = true})};
  rows.begin = multiply(ir::read(cut.counter), i64(height));
  rows.end = minimum(end, add(rows.begin, i64(height)));
  cut.end = out.keep(divide(add(end, i64(height - 1)), i64(height)));

  // What stood between the loops may use the row, so it sinks into the tile.
  VariableSet counters;
  for (const ir::For* loop : nest) counters.insert(loop->counter);
  const auto is_counter = [&](const Stmt& stmt) {
    return stmt.is<ir::Declare>() && counters.contains(stmt.as<ir::Declare>()->variable);
  };
  for (std::size_t d = depth; d + 1 < nest.size(); ++d)
    std::remove_copy_if(nest[d]->body.begin(), nest[d]->body.end() - 1, std::back_inserter(rows.body),
                        is_counter);
  out.into(rows.body).append(std::exchange(last.body, {}));
  out.into(last.body).emit(std::move(rows));

  for (std::size_t d = nest.size() - 1; d-- > depth;)
    std::erase_if(nest[d]->body,
                  [&](const Stmt& stmt) { return !is_parallel_loop(stmt) && !is_counter(stmt); });
}

Strip choose_strip(const Lowering& lowering, ir::For& loop, bool is_often_short) {
  Strip strip{.iterations = lowering.variant().unroll};
  if (lowering.kernel.has_edges && lowering.kernel.slides) strip.run = strip.iterations;
  const std::vector<Stream> streams = streams_of(lowering, loop);
  if (streams.empty() || is_often_short) return strip;
  const auto written = std::ranges::find_if(streams, &Stream::is_write);
  const Stream& main = written != streams.end() ? *written : streams.front();
  const std::int64_t lead = main.modulus >= widest_access ? main.start / main.size : 0;

  const std::int64_t widest = std::ranges::max(streams, {}, &Stream::size).size;
  const std::int64_t run = std::clamp<std::int64_t>(widest_access / widest, 1, strip.iterations);
  const bool is_aligned = std::ranges::all_of(streams, [&](const Stream& each) {
    return each.modulus >= run * each.size && (each.start - lead * each.size) % (run * each.size) == 0;
  });
  if (is_aligned) strip.run = run;
  // Where a warp has one lane of each row, no lanes are neighbours anyway.
  if (lowering.kernel.slides || lowering.variant().has_columns) strip.run = strip.iterations;

  // A lead makes the first strip of each row a short one, which only a long row or a single run repays.
  const bool repays_lead =
      lowering.kernel.layout == KernelInfo::Layout::flat ||
      (lowering.kernel.layout == KernelInfo::Layout::rows && strip.run == strip.iterations);
  if (repays_lead) {
    strip.lead = lead;
  } else if (lead % strip.run != 0 && !lowering.variant().has_columns) {
    strip.run = 1;
  }
  return strip;
}

/// Leaves the loop with this thread's turns, each of which begins a strip. Gives how far its runs are apart.
std::int64_t take_turns(const Lowering& lowering, ir::For& loop, const Strip& strip, bool is_split,
                        Emitter& out) {
  const Levels levels = loop.schedule->levels;
  const std::int64_t lanes = levels.vector ? lowering.variant().lanes : 1;
  const std::int64_t threads = lanes * (levels.worker ? lowering.variant().workers : 1);
  const Expr thread = add(levels.worker ? multiply(lowering.worker(), i64(lanes)) : i64(0),
                          levels.vector ? lowering.lane() : i64(0));
  const std::uint32_t dimension = is_split ? 1 : loop.schedule->gang_dimension;
  const bool has_gangs = levels.gang || is_split;
  const Expr span = i64(threads * strip.iterations);
  const Expr start = has_gangs ? multiply(lowering.gang_in(dimension), span) : i64(0);
  loop.end = out.keep(loop.end);
  loop.begin = subtract(add(start, multiply(thread, i64(strip.run))), i64(strip.lead));
  loop.step = multiply(has_gangs ? lowering.gangs_in(dimension) : i64(1), span);
  return threads * strip.run;
}

/// Lets the loads of a thread's long, sequential loops start some turns before their values are needed.
void overlap_sequential_loads(const Lowering& lowering, Block& code) {
  constexpr std::uint64_t most_nodes = 120;
  constexpr std::int64_t most_whole_trips = 32;
  const std::uint32_t factor = lowering.variant().inner_unroll;
  expand(code, lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    auto* loop = stmt.as<ir::For>();
    if (loop == nullptr || factor == 1 || (loop->schedule && loop->schedule->is_fallback) ||
        ir::contains<ir::For, ir::Loop, ir::Call>(loop->body) ||
        ir::constant_of(loop->end).value_or(INT64_MAX) <= factor)
      return out.append(std::move(stmt));
    const bool defers = lowering.has_checks && can_defer_checks(*loop);
    int loads = 0;
    ir::walk_nodes(loop->body, [&](const ir::Node& node) {
      loads += node.op == Op::load && (defers || !node.access().is_checked) ? 1 : 0;
    });
    // Few threads are worth more code, for their loads are all that is in flight.
    const std::uint64_t nodes = cost_of(loop->body).nodes;
    const std::int64_t trips = ir::constant_of(loop->end).value_or(INT64_MAX);
    if (trips <= most_whole_trips && nodes <= most_nodes) {
      loop->unroll =
          static_cast<std::uint32_t>(trips);  // Its indices are then constants, and small arrays registers.
    } else if (loads != 0 && nodes <= most_nodes) {
      loop->unroll = ir::constant_of(loop->end) ? factor : std::min(factor, 8U);
    } else if (loads != 0 && lowering.variant().has_few_threads && nodes <= 8 * most_nodes) {
      loop->unroll = nodes <= 4 * most_nodes ? 4 : 2;
    }
    defers ? defer_checks(lowering, *loop, copy_of(*loop, out), out) : out.append(std::move(stmt));
  });
}

}  // namespace

void emit_share(const Lowering& lowering, ir::For loop, const LoopShare& sharing, Emitter& out) {
  const Schedule* last = loop.body.empty() ? nullptr : schedule_of(loop.body.back());
  const bool has_tile = last != nullptr && last->is_tile;
  // A region may have several gang loops, and OpenACC gives an iteration of each to the same gang.
  const Levels levels = loop.schedule->levels;
  const bool keeps_places =
      levels.gang && levels.vector && lowering.kernel.layout == KernelInfo::Layout::nested;
  Strip strip{.iterations = keeps_places ? lowering.variant().unroll : 1};
  if (!keeps_places && (has_tile || sharing.can_unroll_and_jam))
    strip = choose_strip(lowering, loop, sharing.is_often_short);
  const bool defers = lowering.has_checks && sharing.can_unroll_and_jam && can_defer_checks(loop) &&
                      (sharing.is_often_short || gathers(loop));
  strip.distance = take_turns(lowering, loop, strip, sharing.is_split, out);
  if (sharing.is_often_short && strip.iterations > 1) loop.unroll = 1;
  const Jamming how{.is_often_short = sharing.is_often_short,
                    .tests_turn = !defers,
                    .shares_checks = lowering.has_checks && !defers && !lowering.kernel.has_edges,

                    .inner_unroll = lowering.variant().inner_unroll};
  if (has_tile) {
    const ir::For rows = std::move(*loop.body.back().as<ir::For>());
    loop.body.pop_back();
    const Axis down{rows.counter, rows.begin, rows.end, {.iterations = lowering.variant().row_unroll}};
    const Axis across = axis_of(loop, strip, out);
    Emitter turn = out.into(loop.body);
    emit_turn(rows.body, {down, across}, how, turn);
  } else if (defers) {
    ir::For checked = copy_of(loop, out);
    take_one_by_one(checked, strip, out);
    unroll_and_jam(loop, strip, how, out);
    return defer_checks(lowering, std::move(loop), std::move(checked), out);
  } else if (strip.iterations > 1 && !sharing.can_unroll_and_jam) {
    take_one_by_one(loop, strip, out);
  } else if (strip.iterations > 1 || strip.lead != 0) {
    unroll_and_jam(loop, strip, how, out);
  } else if (levels.vector && !loop.schedule->is_fallback) {
    overlap_sequential_loads(lowering, loop.body);
  }
  out.emit(std::move(loop));
}

void cut_rows_into_tiles(Lowering& lowering) {
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    const Schedule* schedule = schedule_of(stmt);
    if (schedule != nullptr && schedule->levels.worker && !schedule->levels.vector) {
      const std::vector<ir::For*> nest = tileable_nest(*stmt.as<ir::For>());
      if (!nest.empty())
        cut_into_tiles(nest, lowering.kernel.tiled_depth, lowering.variant().row_unroll, out);
    }
    out.append(std::move(stmt));
  });
}

}  // namespace accsh::plan
