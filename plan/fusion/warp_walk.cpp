#include "plan/fusion/warp_walk.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "plan/fusion/tile.hpp"
#include "plan/gpu/folds.hpp"

namespace accsh::plan::fusion {
namespace {

/// One row of a version, by place in the patch. It gains the places around the patch as they are fetched.
using Row = std::map<std::pair<std::int64_t, std::int64_t>, Expr>;

class WarpWalk {
 public:
  WarpWalk(StageWriter& stages, const Tiling& tiling)
      : stages_(stages),
        grid_(stages.grid()),
        demand_(stages.demand()),
        tiling_(tiling),
        lowering_(stages.lowering()) {}

  void run(Emitter& out) {
    Tile tile(grid_, tiling_, lowering_, stages_.argument({Fusion::Argument::Kind::rows}, Scalar::i64), out);
    ir::If versions{tile.is_interior()};
    for (Block* version : {&versions.then, &versions.otherwise}) {
      Emitter inside = out.into(*version);
      tile.edges.is_inside = version == &versions.then;
      if (!tile.edges.is_inside || !tiling_.interior.empty()) walk_rows(tile, inside);
    }
    out.emit(std::move(versions));
  }

 private:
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
      Input& input =
          by_array.try_emplace(grid_.fields[field].array, Input{{}, first.spare, first.lead}).first->second;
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
      std::ranges::copy(tile.load(input.fields, stages_.start_of(grid_.fields[input.fields[0]].array),
                                  row + input.lead, input.spare, out),
                        std::back_inserter(all));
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
        for (Expr& value : patch)
          value = ir::read(out.variable(ir::number(grid_.fields[version.field].type, 1)));
        rows_[number].push_back(row_of(patch));
      }
    }
    const std::vector<std::vector<Row>> carried = rows_;

    ir::For loop{out.declare(Scalar::i64), wide(tile.first_row()), wide(tile.end_row()), i64(step)};
    loop.unroll = 1;
    Emitter turn = out.into(loop.body);
    tile.begin_turn(ir::convert(Scalar::i32, ir::read(loop.counter)), turn);
    const std::vector<Patch> loaded =
        begin_loads(tile, loads, less(add(ir::read(loop.counter), i64(step)), loop.end), turn);
    for (std::int64_t row = 0; row < step; ++row) {
      for (std::size_t k = 0; k < loads.size(); ++k) {
        const std::int64_t size = std::ssize(loaded[k]) / step;
        const auto patches = tile.unpack(
            loads[k].fields, {loaded[k].begin() + row * size, loaded[k].begin() + (row + 1) * size},
            loads[k].spare, turn);
        for (std::size_t j = 0; j < patches.size(); ++j)
          rows_[loads[k].fields[j]].push_back(row_of(patches[j]));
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
        for (const auto& [place, value] : carried[number][age])
          turn.emit(ir::Assign{value->variable(), rows_[number][age + step].at(place)});
      }
    }
    out.emit(std::move(loop));
  }

  std::vector<Patch> begin_loads(Tile& tile, const std::vector<Input>& loads, const Expr& has_next,
                                 Emitter& turn) {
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
    const auto place = [&](const Expr& worker) {
      return ir::offset(slot, multiply(add(multiply(worker, i64(warp)), lowering_.lane()), i64(size)));
    };
    exchange.posts.emit(ir::Store{place(lowering_.worker()), value, ir::trusted(value->type)});
    const Expr other =
        minimum(maximum(add(lowering_.worker(), i64(distance)), i64(0)), i64(tiling_.workers - 1));
    return exchange.fetches.keep(ir::load(value->type, place(other), ir::trusted(value->type)));
  }

  Expr value_at(Row& row, std::int64_t y, std::int64_t x, Exchange& exchange) {
    if (const auto known = row.find({y, x}); known != row.end()) return known->second;
    const std::int64_t lanes = floor_divide(x, tiling_.patch[2]), warps = floor_divide(y, tiling_.patch[1]);
    if (lanes == 0)
      return row[{y, x}] = from_other_warp(row.at({y - warps * tiling_.patch[1], x}), warps, exchange);
    const Expr theirs = value_at(row, y, x - lanes * tiling_.patch[2], exchange);
    Variable* result = exchange.fetches.declare(theirs->type);
    exchange.fetches.emit(
        ir::Shuffle{.result = result, .value = theirs, .rotation = static_cast<std::int32_t>(lanes)});
    return row[{y, x}] = ir::read(result);
  }

  /// `row` is counted from the one that the turn begins with.
  Expr value_of(std::size_t version, std::int64_t row, std::int64_t cell, const Point& shift,
                Exchange& exchange) {
    return value_at(rows_[version].at(row + shift[0] - demand_.versions[version].oldest),
                    cell / tiling_.patch[2] + shift[1], cell % tiling_.patch[2] + shift[2], exchange);
  }

  void compute(Tile& tile, std::size_t number, std::int64_t step, Emitter& turn) {
    const StageDemand& own = demand_.stages[number];
    Block posts, fetches, bodies;
    Exchange exchange{turn.into(posts), turn.into(fetches)};
    Emitter out = turn.into(bodies);
    std::map<std::size_t, Patch> made;
    const std::int64_t row = step + own.lead();
    for (std::int64_t cell = 0; cell < tile.cells(); ++cell) {
      const CellPlace place{tile.edges, [&](std::size_t axis) { return tile.coordinate(axis, row, cell); },
                            [&](const Box& box) { return tile.is_in(box, row, cell); },
                            [&](const Box& box) { return tile.owns(box, row, cell); },
                            [&](std::size_t version, const Point& shift) {
                              return value_of(version, row, cell, shift, exchange);
                            }};
      for (const auto& [version, value] : stages_.compute(number, place, out)) made[version].push_back(value);
    }
    if (!posts.empty()) {
      turn.append(std::move(posts));
      turn.emit(ir::Barrier{});
      ++barriers_;
    }
    turn.append(std::move(fetches));
    turn.append(std::move(bodies));
    for (const auto& [version, patch] : made) rows_[version].push_back(row_of(patch));
  }

  /// Stores the last versions that a stage has just made, or that have just been loaded.
  void store(Tile& tile, std::optional<std::size_t> stage, std::int64_t step, Emitter& turn) {
    for (const std::vector<std::size_t>& versions : stored_together(grid_, demand_, stage)) {
      const Version& first = demand_.versions[versions[0]];
      const std::size_t array = grid_.fields[first.field].array;
      std::vector<std::size_t> fields;
      std::vector<Patch> values;
      for (const std::size_t number : versions) {
        fields.push_back(demand_.versions[number].field);
        Patch& patch = values.emplace_back();
        for (std::int64_t cell = 0; cell < tile.cells(); ++cell)
          patch.push_back(rows_[number].back().at({cell / tiling_.patch[2], cell % tiling_.patch[2]}));
      }
      ir::If wanted{stages_.is_wanted(array)};
      Emitter out = turn.into(wanted.then);
      tile.store(fields, values, stages_.destination_of(array), step + first.lead, first.stored, out);
      turn.emit(std::move(wanted));
    }
  }

  StageWriter& stages_;
  const Grid& grid_;
  const Demand& demand_;
  const Tiling& tiling_;
  Lowering& lowering_;
  std::vector<std::vector<Row>> rows_;  ///< By version, from the oldest.
  std::map<std::tuple<std::size_t, std::uint32_t, std::size_t>, Expr> slots_;
  std::size_t barriers_ = 0;
};

}  // namespace

void walk_by_warps(StageWriter& stages, const Tiling& tiling, Emitter& out) {
  WarpWalk(stages, tiling).run(out);
}

}  // namespace accsh::plan::fusion
