#include "plan/fusion/band_walk.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <optional>

#include "ir/walk.hpp"
#include "plan/fusion/costs.hpp"

namespace accsh::plan::fusion {
namespace {

constexpr std::int64_t ring_budget = 320 << 10, widest_band = 1024, line_bytes = 64;
/// A vector loop runs over whole groups of so many cells of a ring, and so reads a little beyond it.
constexpr std::int64_t group_cells = 16, ring_margin = 512;
constexpr std::int64_t usual_gangs = 64, fewest_gangs = 16;
constexpr double most_band_slots = 1500;  ///< For one cell. More would take too long to compile.

/// A first version is read where it lies, unless its cells are too far apart for vectors.
bool is_read_in_place(const Grid& grid, const Version& version) {
  const Field& field = grid.fields[version.field];
  return !version.stage && grid.arrays[field.array].cell_bytes() <= std::int64_t{4} * size_of(field.type);
}

/// Likewise a last version goes straight to memory, if no tile computes more of it than its own cells.
bool is_stored_at_once(const Grid& grid, const Demand& demand, const Version& version) {
  const Field& field = grid.fields[version.field];
  return version.stage && !version.stored.empty() && demand.stages[*version.stage].reach == Box::at({}) &&
         grid.arrays[field.array].cell_bytes() == size_of(field.type);
}

std::int64_t rows_in_ring(const Grid& grid, const Demand& demand, const Version& version) {
  const bool has_ring = version.is_needed() && !is_read_in_place(grid, version) &&
                        (version.is_read || !is_stored_at_once(grid, demand, version));
  return has_ring ? version.lead - version.oldest + 1 : 0;
}

/// LLVM is sure to keep such arrays in registers, so iterations share nothing.
bool indexes_locals_by_constants(const Block& body) {
  return !ir::any_stmt(body, [](const Stmt& stmt) {
    const Expr* address = address_in(stmt);
    return address != nullptr && !argument_of(stmt) && !ir::constant_of(split_address(*address).second);
  });
}

class BandWalk {
 public:
  BandWalk(StageWriter& stages, const Tiling& tiling)
      : stages_(stages),
        grid_(stages.grid()),
        demand_(stages.demand()),
        tiling_(tiling),
        edges_{grid_, tiling.interior} {}

  void run(Emitter& out) {
    std::int64_t size = ring_margin;
    for (const Version& version : demand_.versions) {
      starts_.push_back(size);
      size += rows_in_ring(grid_, demand_, version) * plane_bytes(version);
    }
    Variable* rings = out.arena().add(Variable{
        .name = "rings", .size = static_cast<std::uint64_t>(size + ring_margin), .align = line_bytes});
    out.emit(ir::Declare{rings});
    rings_ = out.keep(ir::address(rings));

    Expr gang = stages_.lowering().gang_in(0);
    for (const std::size_t axis : {2, 1}) {
      first_[axis] = out.keep(add(scaled(modulo(gang, i64(tiling_.tiles[axis])), tiling_.useful[axis]),
                                  i64(tiling_.origin[axis])));
      gang = divide(gang, i64(tiling_.tiles[axis]));
    }
    const Expr rows = stages_.argument({Fusion::Argument::Kind::rows}, Scalar::i64);
    first_[0] = out.keep(add(multiply(gang, rows), i64(tiling_.origin[0])));
    end_[0] = out.keep(minimum(add(first_[0], rows), i64(tiling_.origin[0] + tiling_.length)));
    for_range(subtract(first_[0], i64(tiling_.warm_up)), end_[0], false, out,
              [&](Emitter& turn, const Expr& due) { one_turn(due, turn); });
  }

 private:
  using Cell = std::array<Expr, axes>;  ///< Its i64 coordinates, not brought round.
  using CellWork = std::function<void(const Cell&, Emitter&)>;

  static void for_range(const Expr& begin, const Expr& end, bool is_simd, Emitter& out,
                        const std::function<void(Emitter&, const Expr&)>& body) {
    ir::For loop{out.declare(Scalar::i64), begin, end, i64(1), {}, is_simd};
    loop.unroll = 1;
    Emitter inner = out.into(loop.body);
    body(inner, ir::read(loop.counter));
    out.emit(std::move(loop));
  }

  /// With a line to spare, as rows that began a multiple of a page apart would evict each other.
  [[nodiscard]] std::int64_t plane_bytes(const Version& version) const {
    return ceiling_divide(tiling_.span[1] * tiling_.span[2] * size_of(grid_.fields[version.field].type),
                          line_bytes) *
               line_bytes +
           line_bytes;
  }

  void one_turn(const Expr& due, Emitter& out) {
    due_ = due;
    if (grid_.rank == 1) first_[2] = out.keep(add(scaled(due, tiling_.useful[2]), i64(tiling_.origin[2])));
    for (const std::size_t axis : {1, 2})
      end_[axis] =
          out.keep(minimum(add(first_[axis], i64(tiling_.useful[axis])), i64(demand_.owned.high[axis])));
    for (std::size_t array = 0; array < grid_.arrays.size(); ++array) load(array, out);
    store(std::nullopt, out);
    for (std::size_t stage = 0; stage < grid_.stages.size(); ++stage) {
      if (demand_.stages[stage].reach.empty()) continue;
      compute(stage, out);
      store(stage, out);
    }
  }

  /// `row` is counted from the one that is due.
  Expr in_ring(std::size_t number, std::int64_t row, const Cell& cell, const Point& shift) {
    const Version& version = demand_.versions[number];
    const std::int64_t rows = rows_in_ring(grid_, demand_, version);
    const Expr age = add(subtract(due_, first_[0]), i64(row + shift[0] + tiling_.warm_up - version.oldest));
    const Expr plane =
        scaled(modulo(ir::convert(Scalar::u64, age), ir::integer(Scalar::u64, rows)), plane_bytes(version));
    const auto place = [&](std::size_t axis) {
      return add(subtract(cell[axis], first_[axis]), i64(tiling_.halo[axis] + shift[axis]));
    };
    const Expr within =
        scaled(add(scaled(place(1), tiling_.span[2]), place(2)), size_of(grid_.fields[version.field].type));
    return ir::offset(ir::offset(rings_, add(wide(plane), i64(starts_[number]))), within);
  }

  Expr value_of(std::size_t number, std::int64_t row, const Cell& cell, const Point& shift, Emitter& out) {
    const Field& field = grid_.fields[demand_.versions[number].field];
    const Expr place = is_read_in_place(grid_, demand_.versions[number])
                           ? address(field, stages_.start_of(field.array), cell, shift)
                           : in_ring(number, row, cell, shift);
    return out.keep(ir::load(field.type, place, ir::trusted(field.type)));
  }

  [[nodiscard]] Expr coordinate(const Cell& cell, std::size_t axis) const {
    return edges_.brought_round(axis, narrow(cell[axis]), axis == 0 ? tiling_.warm_up : tiling_.halo[axis]);
  }

  [[nodiscard]] Expr address(const Field& field, const Expr& start, const Cell& cell,
                             const Point& shift = {}) const {
    const GridArray& array = grid_.arrays[field.array];
    Expr offset = i64(field.offset);
    for (std::size_t axis = 0; axis < axes; ++axis) {
      Expr place = add(cell[axis], i64(shift[axis]));
      const Box reached = tiling_.interior + shift;
      if (!edges_.is_inside || reached.low[axis] < 0 || reached.high[axis] > array.cells.high[axis]) {
        const Edges anywhere{grid_};
        const Expr real = anywhere.brought_round(
            axis, narrow(place), (axis == 0 ? tiling_.warm_up : tiling_.halo[axis]) + std::abs(shift[axis]));
        place = wide(anywhere.clamped(real, array.cells.high[axis] - 1));
      }
      offset = add(offset, scaled(place, array.strides[axis]));
    }
    return ir::offset(start, offset);
  }

  /// Each line of cells that lies within `reach` of the tile's own, in the row that has this lead.
  void for_lines(const Box& reach, std::int64_t lead, Emitter& out,
                 const std::function<void(Cell, const Expr& begin, const Expr& end, Emitter&)>& work) const {
    const Expr row = out.keep(add(due_, i64(lead)));
    ir::If is_needed{both(less_equal(add(first_[0], i64(reach.low[0])), row),
                          less(row, add(end_[0], i64(reach.high[0] - 1))))};
    Emitter then = out.into(is_needed.then);
    const auto line = [&](Emitter& at, const Expr& y) {
      work({grid_.rank == 1 ? i64(0) : row, y}, at.keep(add(first_[2], i64(reach.low[2]))),
           at.keep(add(end_[2], i64(reach.high[2] - 1))), at);
    };
    grid_.rank == 3 ? for_range(add(first_[1], i64(reach.low[1])), add(end_[1], i64(reach.high[1] - 1)),
                                false, then, line)
                    : line(then, i64(0));
    out.emit(std::move(is_needed));
  }

  /// The same cell by cell, with a vector loop for those in the interior. With `only_own`, that takes no
  /// others.
  void for_cells(const Box& reach, std::int64_t lead, bool is_simd, bool only_own, Emitter& outer,
                 const CellWork& work) {
    for_lines(reach, lead, outer, [&](Cell cell, const Expr& begin, const Expr& end, Emitter& out) {
      const auto low = [&](std::size_t axis) {
        return only_own && grid_.rank + axis != 1 ? maximum(first_[axis], i64(tiling_.interior.low[axis]))
                                                  : i64(tiling_.interior.low[axis]);
      };
      const auto high = [&](std::size_t axis) {
        return only_own && grid_.rank + axis != 1 ? minimum(end_[axis], i64(tiling_.interior.high[axis]))
                                                  : i64(tiling_.interior.high[axis]);
      };
      Expr is_inner = i32(1);
      for (const std::size_t axis : {0, 1})
        is_inner = both(is_inner, both(less_equal(low(axis), cell[axis]), less(cell[axis], high(axis))));
      const Expr corner = subtract(first_[2], i64(tiling_.halo[2]));
      const auto grouped = [&](const Expr& x, std::int64_t up) {
        return add(corner, ir::binary(Op::bit_and, add(subtract(x, corner), i64(up)), i64(-group_cells)));
      };
      const Expr first = out.keep(maximum(grouped(begin, 0), low(2))),
                 last = out.keep(minimum(grouped(end, group_cells - 1), high(2)));
      const Expr has_inner = both(is_inner, less(first, last));
      const Expr from = out.keep(ir::select(has_inner, first, end)),
                 to = out.keep(ir::select(has_inner, last, end));
      const auto each = [&](Emitter& at, const Expr& x) {
        cell[2] = x;
        work(cell, at);
      };
      edges_.is_inside = true;
      for_range(from, to, is_simd, out, each);
      // As a loop that steps over the interior, which LLVM does not try to vectorise.
      edges_.is_inside = false;
      Variable* x = out.variable(begin);
      ir::Loop edge{.condition = less(ir::read(x), end)};
      out.into(edge.test).emit(
          ir::Assign{x, ir::select(less_equal(from, ir::read(x)), maximum(to, ir::read(x)), ir::read(x))});
      Emitter body = out.into(edge.body);
      each(body, ir::read(x));
      out.into(edge.step).emit(ir::Assign{x, add(ir::read(x), i64(1))});
      out.emit(std::move(edge));
    });
  }

  void load(std::size_t array, Emitter& outer) {
    std::vector<std::size_t> fields;
    Box reach;
    for (std::size_t field = 0; field < grid_.fields.size(); ++field) {
      if (grid_.fields[field].array != array || rows_in_ring(grid_, demand_, demand_.versions[field]) == 0)
        continue;
      fields.push_back(field);
      reach = reach | demand_.versions[field].reach;
    }
    if (fields.empty()) return;
    const std::int64_t lead = demand_.versions[fields[0]].lead;
    for_cells(reach, lead, true, false, outer, [&](const Cell& cell, Emitter& out) {
      for (const std::size_t number : fields) {
        if (edges_.is_inside && demand_.versions[number].spare.contains(tiling_.interior)) continue;
        const Field& field = grid_.fields[number];
        const ir::Access access = ir::trusted(field.type);
        out.emit(ir::Store{in_ring(number, lead, cell, {}),
                           ir::load(field.type, address(field, stages_.start_of(array), cell), access),
                           access});
      }
    });
  }

  void compute(std::size_t stage, Emitter& outer) {
    const StageDemand& own = demand_.stages[stage];
    for_cells(
        own.reach, own.lead(), indexes_locals_by_constants(grid_.stages[stage].sweep->nest.body),
        own.reach == Box::at({}) || own.reduces, outer, [&](const Cell& cell, Emitter& out) {
          const auto is_in = [&](const Box& box) {
            Expr test = i32(1);
            for (std::size_t axis = 0; axis < axes; ++axis)
              test = both(test, edges_.lies_in(box, axis, coordinate(cell, axis)));
            return test;
          };
          const auto owns = [&](const Box& box) {
            Expr test = is_in(box);
            for (std::size_t axis = grid_.rank == 1 ? 1 : 0; axis < axes && !edges_.is_inside; ++axis)
              test = both(test, both(less_equal(first_[axis], cell[axis]), less(cell[axis], end_[axis])));
            return test;
          };
          const CellPlace place{edges_, [&](std::size_t axis) { return coordinate(cell, axis); }, is_in, owns,
                                [&](std::size_t version, const Point& shift) {
                                  return value_of(version, own.lead(), cell, shift, out);
                                }};
          for (const auto& [number, value] : stages_.compute(stage, place, out)) {
            const Version& version = demand_.versions[number];
            const Field& field = grid_.fields[version.field];
            if (rows_in_ring(grid_, demand_, version) != 0)
              out.emit(ir::Store{in_ring(number, own.lead(), cell, {}), value, ir::trusted(field.type)});
            if (!is_stored_at_once(grid_, demand_, version)) continue;
            const ir::Store store{address(field, stages_.destination_of(field.array), cell), value,
                                  ir::trusted(field.type)};
            out.emit(
                ir::If{both(stages_.is_wanted(field.array), is_in(version.stored)), {{store, out.where()}}});
          }
        });
  }

  /// The last versions that a stage has just made, or that have just been loaded.
  void store(std::optional<std::size_t> stage, Emitter& outer) {
    for (const std::vector<std::size_t>& versions : stored_together(grid_, demand_, stage)) {
      const Version& first = demand_.versions[versions[0]];
      const std::size_t array = grid_.fields[first.field].array;
      if (is_stored_at_once(grid_, demand_, first)) continue;
      const Box& box = first.stored;
      ir::If wanted{stages_.is_wanted(array)};
      Emitter then = outer.into(wanted.then);
      edges_.is_inside = true;
      for_lines(
          Box::at({}), first.lead, then, [&](Cell cell, const Expr& begin, const Expr& end, Emitter& out) {
            Expr is_stored = i32(1);
            for (const std::size_t axis : {0, 1})
              is_stored = both(is_stored, both(less_equal(i64(box.low[axis]), cell[axis]),
                                               less(cell[axis], i64(box.high[axis]))));
            for_range(
                maximum(begin, i64(box.low[2])), ir::select(is_stored, minimum(end, i64(box.high[2])), begin),
                true, out, [&](Emitter& at, const Expr& x) {
                  cell[2] = x;
                  for (const std::size_t number : versions) {
                    const Field& field = grid_.fields[demand_.versions[number].field];
                    at.emit(ir::Store{address(field, stages_.destination_of(array), cell),
                                      value_of(number, first.lead, cell, {}, at), ir::trusted(field.type)});
                  }
                });
          });
      outer.emit(std::move(wanted));
    }
  }

  StageWriter& stages_;
  const Grid& grid_;
  const Demand& demand_;
  const Tiling& tiling_;
  Edges edges_;
  Expr rings_, due_;
  std::vector<std::int64_t> starts_;  ///< Of each version's ring.
  Cell first_, end_;                  ///< Of the tile's own cells.
};

}  // namespace

Fusion::Grid grid_of_bands(const Tiling& tiling) {
  const std::int64_t across = tiling.tiles[1] * tiling.tiles[2];
  std::int64_t gangs = usual_gangs;
  const auto rows = [&] { return ceiling_divide(tiling.length, ceiling_divide(gangs, across)); };
  while (gangs > fewest_gangs && rows() < 4 * tiling.warm_up) gangs /= 2;
  return {static_cast<std::uint32_t>(across * ceiling_divide(tiling.length, rows())), rows()};
}

Tiling choose_bands(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored) {
  Tiling tiling = Tiling::of(demand);
  tiling.interior = interior_of(grid, demand);
  std::int64_t cell_bytes = 1;
  double slots = 0;
  for (const Version& version : demand.versions) {
    cell_bytes += rows_in_ring(grid, demand, version) * size_of(grid.fields[version.field].type);
    slots += (rows_in_ring(grid, demand, version) != 0 ? 3 : 0) + (version.stored.empty() ? 0 : 2);
  }
  for (const Stage& stage : grid.stages)
    slots += cost_of_cell(*stage.sweep).issue + static_cast<double>(stage.references.size());
  if (slots > most_band_slots) throw FusionObstacle("together they are too long");

  // Tiles are equal, and a power of two of them go across.
  const std::int64_t cells = std::max<std::int64_t>(ring_budget / cell_bytes, 256);
  const auto span_for = [&](std::size_t axis, std::int64_t widest) {
    const std::int64_t halo = demand.reach.length(axis) - 1, length = demand.owned.length(axis);
    const auto tiles =
        std::bit_ceil(static_cast<std::uint64_t>(ceiling_divide(length, std::max(widest - halo, halo + 1))));
    return ceiling_divide(length, static_cast<std::int64_t>(tiles)) + halo;
  };
  tiling.span[2] =
      span_for(2, std::min(grid.rank == 3 ? std::max<std::int64_t>(cells / 24, 96) : cells, widest_band));
  tiling.span[1] = span_for(1, cells / tiling.span[2]);
  tiling.cover(grid, demand);
  // The interior of each tile begins with a whole group.
  tiling.useful[2] = ceiling_divide(tiling.useful[2], group_cells) * group_cells;
  const std::int64_t inset = std::max<std::int64_t>(tiling.interior.low[2] - tiling.origin[2], 0);
  tiling.halo[2] = ceiling_divide(tiling.halo[2] + inset, group_cells) * group_cells - inset;
  tiling.span[2] =
      ceiling_divide(tiling.halo[2] + tiling.useful[2] + demand.reach.high[2] - 1, group_cells) * group_cells;

  const Fusion::Grid launch = grid_of_bands(tiling);
  const auto own_cells = static_cast<double>(demand.owned.volume());
  // On average a stage needs half of the halo.
  const double overlap = (1 + static_cast<double>(launch.gangs * (launch.rows + tiling.warm_up) *
                                                  tiling.span[1] * tiling.span[2]) /
                                  own_cells) /
                         2;
  const double edge_share = 1 - static_cast<double>((tiling.interior & demand.owned).volume()) / own_cells;
  const double short_lines = 1 + 16 / static_cast<double>(tiling.span[2]),
               idle_cores = std::max(1.0, double{fewest_gangs} / launch.gangs);
  tiling.seconds = time_for(grid, traffic_of(grid, demand, is_stored).with_overlap(overlap),
                            own_cells * overlap * slots * (1 + 8 * edge_share) * short_lines) *
                   idle_cores;
  return tiling;
}

void walk_by_bands(StageWriter& stages, const Tiling& tiling, Emitter& out) {
  BandWalk(stages, tiling).run(out);
}

}  // namespace accsh::plan::fusion
