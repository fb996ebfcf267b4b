#include "plan/fusion/fused_kernel.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "plan/fusion/tile.hpp"
#include "plan/gpu/folds.hpp"
#include "plan/passes.hpp"

namespace accsh::plan::fusion {
namespace {

using Kind = Fusion::Argument::Kind;

/// One row of a version, by place in the patch. It gains the places around the patch as they are fetched.
using Row = std::map<std::pair<std::int64_t, std::int64_t>, Expr>;

/// The body of a stage for any cell.
struct CellCode {
  Block body;
  std::vector<Variable*> loaded;              ///< By reference; set for each load by cells.
  std::map<std::size_t, Variable*> current;   ///< By field: what the stage's own cell holds, if it stores there.
  std::vector<Variable*> accumulators;
};

}  // namespace

class FusedKernel::Writer {
 public:
  Writer(FusedKernel& fused, ir::LoweredKernel& lowered)
      : fused_(fused), grid_(fused.grid_), demand_(fused.demand_), tiling_(fused.tiling_), arena_(lowered.arena), lowering_(fused.kernel_, lowered, true), frames_(grid_.launches.size()) {}

  void run() {
    Block code;
    Emitter out(arena_, code, fused_.kernel_.site.where);
    Block finish;
    for (std::size_t launch = 0; launch < grid_.launches.size(); ++launch) add_frame(launch, out, finish);
    for (std::size_t stage = 0; stage < grid_.stages.size(); ++stage) cells_.push_back(cell_code(stage));
    Tile tile(grid_, tiling_, lowering_, argument({Kind::rows}, Scalar::i64), out);
    ir::If versions{tile.is_interior()};
 for (Block* version : {&versions.then, &versions.otherwise}) {
   Emitter inside = out.into(*version);
   tile.assume_interior(version == &versions.then);
   if (version == &versions.otherwise || !tiling_.interior.empty()) walk_rows(tile, inside);
 }
 out.emit(std::move(versions));
    if (!finish.empty()) {
      // Scratch memory is asked for after all arguments.
      const Expr reduces = argument({Kind::reduces}, Scalar::i32);
      lowering_.body() = std::move(finish);
      finish_gang_reductions(lowering_, results_);
      share_among_threads(lowering_);
      ir::edit(lowering_.body(), [](Stmt& stmt) {
        if (auto* loop = stmt.as<ir::For>()) loop->schedule = nullptr;
      });
      out.emit(ir::If{reduces, std::move(lowering_.body())});
    }
    lowering_.body() = std::move(code);
  }

 private:
  Expr argument(Fusion::Argument source, Scalar type) {
    Variable*& variable = arguments_[{source.kind, source.index, source.argument}];
    if (variable != nullptr) return ir::read(variable);
    variable = lowering_.parameters.emplace_back(arena_.temporary(type));
    variable->storage = ir::Storage::argument;
    variable->index = static_cast<std::uint32_t>(fused_.arguments.size());
    fused_.arguments.push_back(source);
    fused_.kernel_.arguments.push_back(type);
    lowering_.lowered.arguments.push_back(type);
    KnownArgument& known = lowering_.lowered.variant.known.emplace_back();
    if (source.kind == Kind::array || source.kind == Kind::destination) {
      const GridArray& array = grid_.arrays[source.index];
      variable->is_unaliased = true;
      variable->is_read_only = source.kind == Kind::array && (!array.is_written || array.moves);
      known.begins_block = array.misalignment == 0;
    }
    return ir::read(variable);
  }

  Expr start_of(std::size_t array, Kind kind = Kind::array) { return argument({kind, static_cast<std::uint32_t>(array)}, Scalar::ptr); }

  void forward_arguments(Block& code, std::size_t launch) {
    const auto& own = grid_.launches[launch]->kernel().parameters;
    ir::rewrite(code, [&](const Expr& node) -> Expr {
      if (!is_argument(node) || std::ranges::count(own, node->variable()) == 0) return nullptr;
      return argument({Kind::forwarded, static_cast<std::uint32_t>(launch), node->variable()->index}, node->type);
    });
  }

  void add_frame(std::size_t launch, Emitter& out, Block& finish) {
    const FlatKernel& flat = grid_.launches[launch]->flat;
    VariableMap& names = frames_[launch];
    Block before = clone(flat.before, arena_, names), after = clone(flat.after, arena_, names);
    for (Block* part : {&before, &after}) forward_arguments(*part, launch);
    out.append(std::move(before));
    for (Stmt& stmt : after) {
      if (auto* fold = stmt.as<ir::Fold>()) fold->levels = {true, true, true};
      finish.push_back(std::move(stmt));
    }
    for (GangReduction reduction : flat.reductions) {
      for (Variable** variable : {&reduction.partial, &reduction.target}) {
 *variable = names.at(*variable);
 results_[*variable] = *variable;
}
      if (const Variable* initial = reduction.initial)
        reduction.initial = argument({Kind::forwarded, static_cast<std::uint32_t>(launch), initial->index}, initial->scalar)->variable();
      fused_.kernel_.reductions.push_back(reduction);
    }
  }

  CellCode cell_code(std::size_t number) {
    const Stage& stage = grid_.stages[number];
    if (demand_.stages[number].reach.empty()) return {};
    CellCode code{stage.sweep->nest.body};
    for (const std::size_t output : demand_.stages[number].outputs) {
      const std::size_t field = demand_.versions[output].field;
      code.current[field] = arena_.temporary(grid_.fields[field].type);
    }
    expand(code.body, arena_, [&](Stmt& stmt, Emitter& out) {
      if (!argument_of(stmt)) return out.append(std::move(stmt));
      const std::size_t index = code.loaded.size();
      code.loaded.push_back(nullptr);
      if (!stage.sweep->references[index].pieces.empty()) rewrite_access(stmt, stage.references[index], code, out);
    });
    forward_arguments(code.body, stage.launch);
    rename(code.body, frames_[stage.launch]);
    drop_unused_values(code.body);
    for (Variable* accumulator : grid_.launches[stage.launch]->flat.accumulators) code.accumulators.push_back(frames_[stage.launch].at(accumulator));
    return code;
  }

  void rewrite_access(const Stmt& stmt, const GridReference& reference, CellCode& code, Emitter& out) {
    if (const auto* store = stmt.as<ir::Store>()) return out.emit(ir::Assign{code.current.at(reference.field), store->value});
    Variable* result = stmt.as<ir::Assign>()->variable;
    if (reference.taps.empty()) {
      const Expr address = ir::offset(start_of(reference.array), add(split_address(*address_in(stmt)).second, i64(reference.start)));
      return out.emit(ir::Assign{result, ir::load(result->scalar, address, ir::trusted(result->scalar))});
    }
    Expr value = ir::read(code.loaded.back() = arena_.temporary(result->scalar));
    // The iteration may have stored to its own cell by now.
    if (code.current.contains(reference.field) && std::ranges::count(reference.taps, Point{}, &Tap::shift) != 0) {
      Variable*& is_own = at_own_cell_[code.loaded.back()] = arena_.temporary(Scalar::i32);
      value = ir::select(ir::read(is_own), ir::read(code.current[reference.field]), value);
    }
    out.emit(ir::Assign{result, value});
  }

  // The walk.

  /// The fields of one array whose first versions are loaded together.
  struct Input {
    std::vector<std::size_t> fields;
    Box spare;
    std::int64_t lead = 0;
    std::vector<Variable*> coming;  ///< For the next turn.
  };

  [[nodiscard]] std::vector<Input> inputs() const {
    std::map<std::size_t, Input> by_array;
    for (std::size_t field = 0; field < grid_.fields.size(); ++field) {
      const Version& first = demand_.versions[field];
      if (!first.is_needed()) continue;
      Input& input = by_array.try_emplace(grid_.fields[field].array, Input{{}, first.spare, first.lead}).first->second;
      input.fields.push_back(field);
      input.spare = input.spare & first.spare;
    }
    std::vector<Input> all;
    for (auto& [array, input] : by_array) {
      if (2 * input.spare.volume() < grid_.arrays[array].cells.volume()) input.spare = {};
      all.push_back(std::move(input));
    }
    return all;
  }

  /// Those of all rows of a turn.
  Patch load(Tile& tile, const Input& input, std::int64_t first, Emitter& out) {
    Patch all;
    for (std::int64_t row = first; row < first + tiling_.patch[0]; ++row)
      std::ranges::copy(tile.load(input.fields, start_of(grid_.fields[input.fields[0]].array), row + input.lead, input.spare, out), std::back_inserter(all));
    return all;
  }

  [[nodiscard]] Row row_of(const Patch& patch) const {
    Row row;
    for (std::int64_t cell = 0; const Expr& value : patch) {
      row[{cell / tiling_.patch[2], cell % tiling_.patch[2]}] = value;
      ++cell;
    }
    return row;
  }

  void walk_rows(Tile& tile, Emitter& out) {
    const std::int64_t step = tiling_.patch[0];
    std::vector<Input> loads = inputs();
 rows_.assign(demand_.versions.size(), {});
 barriers_ = 0;
    tile.begin_turn(tile.first_row(), out);
    for (Input& input : tiling_.prefetches ? std::span(loads) : std::span<Input>()) {
      for (const Expr& value : load(tile, input, 0, out)) input.coming.push_back(out.variable(value));
    }
    // A division of zeros would take its slow path in the first rows.
    for (std::size_t number = 0; number < rows_.size(); ++number) {
      const Version& version = demand_.versions[number];
      for (std::int64_t row = version.oldest; row < version.lead && version.is_needed(); ++row) {
        Patch patch(tile.cells());
        for (Expr& value : patch) value = ir::read(out.variable(ir::number(grid_.fields[version.field].type, 1)));
        rows_[number].push_back(row_of(patch));
      }
    }
    const std::vector<std::vector<Row>> carried = rows_;

    ir::For loop{out.declare(Scalar::i64), wide(tile.first_row()), wide(tile.end_row()), i64(step)};
    loop.unroll = 1;
    Emitter turn = out.into(loop.body);
    tile.begin_turn(ir::convert(Scalar::i32, ir::read(loop.counter)), turn);
    const std::vector<Patch> loaded = begin_loads(tile, loads, less(add(ir::read(loop.counter), i64(step)), loop.end), turn);
    for (std::int64_t row = 0; row < step; ++row) {
      for (std::size_t k = 0; k < loads.size(); ++k) {
        const std::int64_t size = std::ssize(loaded[k]) / step;
        const auto patches = tile.unpack(loads[k].fields, {loaded[k].begin() + row * size, loaded[k].begin() + (row + 1) * size}, loads[k].spare, turn);
        for (std::size_t j = 0; j < patches.size(); ++j) rows_[loads[k].fields[j]].push_back(row_of(patches[j]));
      }
      store(tile, std::nullopt, row, turn);
      for (std::size_t stage = 0; stage < grid_.stages.size(); ++stage) {
        if (demand_.stages[stage].reach.empty()) continue;
        compute(tile, stage, row, turn);
        store(tile, stage, row, turn);
      }
    }
    if (barriers_ % 2 != 0) turn.emit(ir::Barrier{});
    for (std::size_t number = 0; number < carried.size(); ++number) {
      for (std::size_t age = 0; age < carried[number].size(); ++age) {
        for (const auto& [place, value] : carried[number][age]) turn.emit(ir::Assign{value->variable(), rows_[number][age + step].at(place)});
      }
    }
    out.emit(std::move(loop));
  }

  std::vector<Patch> begin_loads(Tile& tile, const std::vector<Input>& loads, const Expr& has_next, Emitter& turn) {
    std::vector<Patch> loaded;
    ir::If next{has_next};
    Emitter ahead = turn.into(next.then);
    for (const Input& input : loads) {
      Patch& now = loaded.emplace_back(tiling_.prefetches ? Patch() : load(tile, input, 0, turn));
      if (!tiling_.prefetches) continue;
      for (std::size_t k = 0; const Expr& value : load(tile, input, tiling_.patch[0], ahead)) {
        now.push_back(turn.keep(ir::read(input.coming[k])));
        ahead.emit(ir::Assign{input.coming[k++], value});
      }
    }
    turn.emit(std::move(next));
    return loaded;
  }

  // One row of one stage.

  /// Values go to shared memory in `posts`, and come from there and from other lanes in `fetches`.
  struct Exchange {
    Emitter posts, fetches;
    std::map<std::uint32_t, std::size_t> slots;  ///< How many of each size are in use.
  };

  Expr from_other_warp(const Expr& value, std::int64_t distance, Exchange& exchange) {
    const std::uint32_t size = size_of(value->type);
    // Two banks take turns, so one barrier keeps a post from a slot that is still being read.
    Expr& slot = slots_[{barriers_ % 2, size, exchange.slots[size]++}];
    if (!slot) slot = lowering_.shared(std::uint64_t{size} * lowering_.threads());
    const auto place = [&](const Expr& worker) { return ir::offset(slot, multiply(add(multiply(worker, i64(warp)), lowering_.lane()), i64(size))); };
    exchange.posts.emit(ir::Store{place(lowering_.worker()), value, ir::trusted(value->type)});
    const Expr other = minimum(maximum(add(lowering_.worker(), i64(distance)), i64(0)), i64(tiling_.workers - 1));
    return exchange.fetches.keep(ir::load(value->type, place(other), ir::trusted(value->type)));
  }

  Expr value_at(Row& row, std::int64_t y, std::int64_t x, Exchange& exchange) {
    if (const auto known = row.find({y, x}); known != row.end()) return known->second;
    const std::int64_t lanes = floor_divide(x, tiling_.patch[2]), warps = floor_divide(y, tiling_.patch[1]);
    if (lanes == 0) return row[{y, x}] = from_other_warp(row.at({y - warps * tiling_.patch[1], x}), warps, exchange);
    const Expr theirs = value_at(row, y, x - lanes * tiling_.patch[2], exchange);
    Variable* result = exchange.fetches.declare(theirs->type);
    exchange.fetches.emit(ir::Shuffle{.result = result, .value = theirs, .rotation = static_cast<std::int32_t>(lanes)});
    return row[{y, x}] = ir::read(result);
  }

  /// `row` is counted from the one that the turn begins with.
  Expr value_of(std::size_t version, std::int64_t row, std::int64_t cell, const Point& shift, Exchange& exchange) {
    return value_at(rows_[version].at(row + shift[0] - demand_.versions[version].oldest), cell / tiling_.patch[2] + shift[1], cell % tiling_.patch[2] + shift[2], exchange);
  }

  void compute(Tile& tile, std::size_t number, std::int64_t step, Emitter& turn) {
    const StageDemand& own = demand_.stages[number];
    Block posts, fetches, bodies;
    Exchange exchange{turn.into(posts), turn.into(fetches)};
    Emitter out = turn.into(bodies);
    std::map<std::size_t, Patch> made;
    for (std::int64_t cell = 0; cell < tile.cells(); ++cell) compute_cell(tile, number, step + own.lead(), cell, exchange, made, out);
    if (!posts.empty()) {
      turn.append(std::move(posts));
      turn.emit(ir::Barrier{});
      ++barriers_;
    }
    turn.append(std::move(fetches));
    turn.append(std::move(bodies));
    for (const auto& [version, patch] : made) rows_[version].push_back(row_of(patch));
  }

  /// Every thread runs the body, as an iteration of the stage; the result counts only where the cell is one.
  void compute_cell(Tile& tile, std::size_t number, std::int64_t row, std::int64_t cell, Exchange& exchange, std::map<std::size_t, Patch>& made, Emitter& out) {
    const Stage& stage = grid_.stages[number];
    const StageDemand& own = demand_.stages[number];
    const CellCode& code = cells_[number];
    VariableMap names;
    const auto bind = [&](Variable* variable, const Expr& value) { names[variable] = out.variable(value); };

    for (std::size_t k = 0; k < stage.sweep->nest.counters.size(); ++k) bind(stage.sweep->nest.counters[k], tile.counter(stage, k, row, cell));
std::map<std::size_t, Expr> earlier;  // What the cell held, where the stage may read it or leave it.
    for (const std::size_t output : own.outputs) {
      const Version& version = demand_.versions[output];
      if (version.before) earlier[version.field] = value_of(*version.before, row, cell, {}, exchange);
    }
    for (std::size_t k = 0; k < code.loaded.size(); ++k) {
      if (code.loaded[k] == nullptr) continue;
      const GridReference& reference = stage.references[k];
      Expr value, is_own = i32(0);
      for (const Tap& tap : reference.taps) {
        const Expr there = tap.is_sure ? ir::number(code.loaded[k]->scalar, 0) : value_of(own.inputs[reference.field], row, cell, tap.shift, exchange);
        if (tap.shift == Point{} && !tap.is_sure) earlier[reference.field] = there;
        const Expr applies = value ? tile.is_in(tap.from, row, cell) : i32(1);
        value = value ? ir::select(applies, there, value) : there;
        is_own = ir::select(applies, i32(tap.shift == Point{} ? 1 : 0), is_own);
      }
      bind(code.loaded[k], value);
      if (at_own_cell_.contains(code.loaded[k])) bind(at_own_cell_[code.loaded[k]], is_own);
    }
    for (const auto& [field, current] : code.current) bind(current, earlier.contains(field) ? earlier[field] : ir::number(current->scalar, 0));
    for (Variable* accumulator : code.accumulators) {
      bind(accumulator, ir::read(accumulator));
      names[accumulator]->is_accumulator = true;
    }

    out.append(clone(code.body, arena_, names));

    for (Variable* accumulator : code.accumulators)
      out.emit(ir::Assign{accumulator, ir::select(tile.owns(stage.domain, row, cell), ir::read(names[accumulator]), ir::read(accumulator))});
    for (const std::size_t output : own.outputs) {
      const Version& version = demand_.versions[output];
      if (!version.is_needed()) continue;
      const Expr value = ir::read(names[code.current.at(version.field)]);
      const bool is_partial = version.before && !stage.domain.contains(version.needed);
      made[output].push_back(out.keep(is_partial ? ir::select(tile.is_in(stage.domain, row, cell), value, earlier[version.field]) : value));
    }
  }

  /// Stores the last versions that a stage has just made, or that have just been loaded.
  void store(Tile& tile, std::optional<std::size_t> stage, std::int64_t step, Emitter& turn) {
    for (std::size_t array = 0; array < grid_.arrays.size(); ++array) {
      std::vector<std::size_t> due;
      for (std::size_t number = 0; number < demand_.versions.size(); ++number) {
        const Version& version = demand_.versions[number];
        if (version.stage == stage && !version.stored.empty() && grid_.fields[version.field].array == array) due.push_back(number);
      }
      if (due.empty()) continue;
      const Expr start = start_of(array, grid_.arrays[array].moves ? Kind::destination : Kind::array);
      ir::If wanted{fused_.is_stored_[array] ? i32(1) : ir::truth(ir::binary(Op::bit_and, argument({Kind::stored}, Scalar::i64), i64(std::int64_t{1} << array)))};
      Emitter out = turn.into(wanted.then);
      while (!due.empty()) {
        const Version& first = demand_.versions[due[0]];
        std::vector<std::size_t> fields;
        std::vector<Patch> values;
        std::erase_if(due, [&](std::size_t number) {
          if (demand_.versions[number].stored != first.stored) return false;
          fields.push_back(demand_.versions[number].field);
          Patch& patch = values.emplace_back();
          for (std::int64_t cell = 0; cell < tile.cells(); ++cell) patch.push_back(rows_[number].back().at({cell / tiling_.patch[2], cell % tiling_.patch[2]}));
          return true;
        });
        tile.store(fields, values, start, step + first.lead, first.stored, out);
      }
      turn.emit(std::move(wanted));
    }
  }

  FusedKernel& fused_;
  const fusion::Grid& grid_;
  const Demand& demand_;
  const Tiling& tiling_;
  ir::Arena& arena_;
  Lowering lowering_;
  std::map<std::tuple<Kind, std::uint32_t, std::uint32_t>, Variable*> arguments_;
  std::vector<VariableMap> frames_;  ///< By launch: the names of the locals around its nest.
  VariableMap results_;
  std::vector<CellCode> cells_;  ///< By stage.
  VariableMap at_own_cell_;      ///< For a loaded value: whether the stage's own store stands in for it.
  std::vector<std::vector<Row>> rows_;  ///< By version, from the oldest.
  std::map<std::tuple<std::size_t, std::uint32_t, std::size_t>, Expr> slots_;
  std::size_t barriers_ = 0;
};

FusedKernel::FusedKernel(std::span<const TracedLaunch> trace, const std::vector<bool>& dead) : grid_(lay_on_grid(trace)), demand_(find_demand(grid_)) {
  for (const GridArray& array : grid_.arrays) {
    arrays.push_back(array);
    is_stored_.push_back(!dead[array.block]);
  }
  tiling_ = choose_tiling(grid_, demand_, is_stored_);
  keeps_inputs = demand_.keeps_inputs;
  seconds = tiling_.seconds;
  unfused_seconds = fusion::unfused_seconds(grid_);
  variant = {.processor = Processor::gpu, .has_distinct_pointers = true, .workers = static_cast<std::uint32_t>(tiling_.workers), .lanes = warp};
  kernel_.site = grid_.launches[0]->kernel().site;
  kernel_.pipeline = grid_.launches[0]->kernel().pipeline;
  kernel_.layout = KernelInfo::Layout::flat;
  kernel_.levels = {true, true, true};
}

std::unique_ptr<ir::LoweredKernel> FusedKernel::lower() {
  auto lowered = std::make_unique<ir::LoweredKernel>();
  lowered->name = "fused_" + std::to_string(kernel_.site.where.line);
  lowered->variant = variant;
  lowered->entry = lowered->functions.emplace_back(lowered->arena.add(ir::Function{.name = lowered->name, .where = kernel_.site.where, .is_defined = true}));
  Writer(*this, *lowered).run();
  if (getenv("XSAY")) fprintf(stderr, "[%zu launches rank %zu patch %ld %ld %ld workers %ld warm %ld est %.1f us]\n", grid_.launches.size(), grid_.rank, tiling_.patch[0], tiling_.patch[1], tiling_.patch[2], tiling_.workers, tiling_.warm_up, seconds * 1e6); //XX
  kernel_.pipeline->after(Pass::fusion, {kernel_.site, lowered->entry->body, {}});
  return lowered;
}

}  // namespace accsh::plan::fusion
