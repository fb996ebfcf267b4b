#include "plan/fusion/tile.hpp"

#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "plan/gpu/folds.hpp"

namespace accsh::plan::fusion {

Tile::Tile(const Grid& grid, const Tiling& tiling, Lowering& lowering, const Expr& rows, Emitter& out)
    : edges{grid, tiling.interior},
      grid_(grid),
      tiling_(tiling),
      lowering_(lowering),
      lane_(out.keep(narrow(lowering.lane()))),
      worker_(out.keep(narrow(lowering.worker()))) {
  Expr gang = as_unsigned(lowering.gang_in(0));
  for (const std::size_t axis : {2, 1}) {
    const Expr tiles = as_unsigned(i32(tiling.tiles[axis]));
    Expr tile = narrow(modulo(gang, tiles));
    gang = divide(gang, tiles);
    if (axis == 2 && grid.rank != 3) tile = add(scaled(tile, tiling.workers), worker_);
    corner_[axis] =
        out.keep(add(scaled(tile, tiling.useful[axis]), i32(tiling.origin[axis] - tiling.halo[axis])));
  }
  const std::int64_t first = tiling.origin[0];
  top_ = out.keep(add(multiply(narrow(gang), narrow(rows)), i32(first)));
  end_ = bottom_ = out.keep(minimum(add(top_, narrow(rows)), i32(first + tiling.length)));
  if (grid.rank == 2)
    end_ = out.keep(
        ir::select(less(add(corner_[2], i32(tiling.halo[2])), i32(tiling.end)), bottom_, first_row()));

  for (std::size_t array = 0; array < grid.arrays.size(); ++array) {
    if (is_staged(grid, array))
      staging_bytes_ = std::max(staging_bytes_, grid.arrays[array].cell_bytes() * warp);
  }
  if (staging_bytes_ != 0) staging_ = lowering.shared(staging_bytes_ * tiling.workers);
}

Expr Tile::is_interior() const {
  const Box& inner = tiling_.interior;
  if (inner.empty()) return i32(0);
  const auto fits = [&](std::size_t axis, const Expr& low, const Expr& high) {
    return both(less_equal(i32(inner.low[axis]), low), less_equal(high, i32(inner.high[axis])));
  };
  const auto across = [&](std::size_t axis, const Expr& low, const Expr& high) {
    return fits(axis, add(corner_[axis], low), add(add(corner_[axis], high), i32(tiling_.span[axis])));
  };
  const Expr end = add(bottom_, i32(tiling_.look_ahead + tiling_.patch[0] - 1));
  if (grid_.rank == 1) {
    const std::int64_t pitch = tiling_.workers * tiling_.useful[2];
    return across(2, scaled(top_, pitch), scaled(subtract(end, i32(1)), pitch));
  }
  return both(fits(0, first_row(), end),
              both(grid_.rank == 3 ? across(1, i32(0), i32(0)) : i32(1), across(2, i32(0), i32(0))));
}

void Tile::begin_turn(const Expr& row, Emitter& out) {
  turn_ = &out;
  remembered_.clear();
  row_ = out.keep(row);
}

Expr Tile::remember(const Expr& value) {
  Expr& kept = remembered_[value];
  if (!kept) kept = turn_->keep(value);
  return kept;
}

Expr Tile::unwrapped(std::size_t axis, std::int64_t row, std::int64_t cell) const {
  const Expr due = add(row_, i32(row));
  if (axis == 0) return grid_.rank == 1 ? i32(0) : due;
  if (axis == 1)
    return grid_.rank != 3
               ? i32(0)
               : add(add(corner_[1], scaled(worker_, tiling_.patch[1])), i32(cell / tiling_.patch[2]));
  const Expr column = add(add(corner_[2], scaled(lane_, tiling_.patch[2])), i32(cell % tiling_.patch[2]));
  return grid_.rank == 1 ? add(column, scaled(due, tiling_.workers * tiling_.useful[2])) : column;
}

Expr Tile::brought_round(std::size_t axis, const Expr& coordinate) const {
  return edges.brought_round(axis, coordinate, axis == 0 ? tiling_.warm_up : tiling_.halo[axis]);
}

Expr Tile::coordinate(std::size_t axis, std::int64_t row, std::int64_t cell) {
  return remember(brought_round(axis, unwrapped(axis, row, cell)));
}

Expr Tile::is_in(const Box& box, std::int64_t row, std::int64_t cell) {
  const auto along = [&](std::size_t axis) {
    return remember(edges.lies_in(box, axis, coordinate(axis, row, cell)));
  };
  const Expr first = along(0), second = along(1), third = along(2);
  return remember(both(first, remember(both(second, third))));
}

Expr Tile::is_own(std::size_t axis, std::int64_t row, const Expr& unwrapped) const {
  if (axis == 0) return is_between(add(row_, i32(row)), top_, subtract(bottom_, top_));
  if (axis == 1 && grid_.rank != 3) return i32(1);
  Expr first = add(corner_[axis], i32(tiling_.halo[axis]));
  if (grid_.rank == 1) first = add(first, scaled(add(row_, i32(row)), tiling_.workers * tiling_.useful[2]));
  const Expr is_inner = tiling_.useful[axis] == tiling_.span[axis]
                            ? i32(1)
                            : is_between(unwrapped, first, i32(tiling_.useful[axis]));
  return grid_.wraps[axis] && !edges.is_inside ? both(is_inner, less(unwrapped, i32(grid_.cells.high[axis])))
                                               : is_inner;
}

Expr Tile::owns(const Box& box, std::int64_t row, std::int64_t cell) {
  Expr test = is_in(box, row, cell);
  for (std::size_t axis = 0; axis < axes; ++axis)
    test = both(test, remember(is_own(axis, row, unwrapped(axis, row, cell))));
  return remember(test);
}

Expr Tile::row_address(const GridArray& array, const Expr& start, std::int64_t row, std::int64_t cell) {
  const auto part = [&](std::size_t axis) {
    return remember(
        scaled(wide(as_unsigned(edges.clamped(coordinate(axis, row, cell), array.cells.high[axis] - 1))),
               array.strides[axis]));
  };
  const Expr plane = part(0);
  return ir::offset(ir::offset(start, plane), part(1));
}

Expr Tile::address(const Field& field, const Expr& start, std::int64_t row, std::int64_t cell) {
  const GridArray& array = grid_.arrays[field.array];
  // Where the cells of a patch stay together, LLVM can join their accesses.
  const std::int64_t grain = array.cells.length(2) % tiling_.patch[2] == 0 ? tiling_.patch[2] : 1,
                     within = cell % grain;
  const Expr first = edges.clamped(coordinate(2, row, cell - within), array.cells.high[2] - grain);
  const Expr column =
      remember(scaled(wide(as_unsigned(ir::binary(Op::bit_and, first, i32(-grain)))), array.cell_bytes()));
  return ir::offset(ir::offset(row_address(array, start, row, cell), column),
                    i64(within * array.cell_bytes() + field.offset));
}

bool Tile::stages(const std::vector<std::size_t>& fields, const Box& spare) const {
  const Field& field = grid_.fields[fields[0]];
  return is_staged(grid_, field.array) && spare.empty() &&
         std::cmp_greater(2 * fields.size(), words_of(field));
}

std::int64_t Tile::words_of(const Field& field) const {
  return grid_.arrays[field.array].cell_bytes() / size_of(field.type);
}

Expr Tile::staging(Scalar type, const Expr& word) {
  return ir::offset(staging_, wide(add(scaled(worker_, staging_bytes_), scaled(word, size_of(type)))));
}

/// Neighbouring lanes take neighbouring words of the warp's cells.
Tile::Word Tile::staged_word(const Field& field, const Expr& start, std::int64_t row, std::int64_t index,
                             const Box& box) {
  const GridArray& array = grid_.arrays[field.array];
  const std::int64_t words = words_of(field), cell = index / words;
  const Expr word = as_unsigned(add(lane_, i32(index % words * warp))), count = as_unsigned(i32(words));
  const Expr column = remember(add(subtract(unwrapped(2, row, cell), lane_), narrow(divide(word, count))));
  const Expr real = remember(brought_round(2, column));
  const Expr offset =
      remember(add(scaled(wide(edges.clamped(real, array.cells.high[2] - 1)), array.cell_bytes()),
                   scaled(wide(modulo(word, count)), size_of(field.type))));
  Expr is_owned = both(edges.lies_in(box, 2, real), is_own(2, row, column));
  for (const std::size_t axis : {0, 1})
    is_owned = both(is_owned, both(edges.lies_in(box, axis, coordinate(axis, row, cell)),
                                   is_own(axis, row, unwrapped(axis, row, cell))));
  return {ir::offset(row_address(array, start, row, cell), offset), is_owned};
}

Patch Tile::load(const std::vector<std::size_t>& fields, const Expr& array, std::int64_t row,
                 const Box& spare, Emitter& out) {
  Patch loaded;
  if (stages(fields, spare)) {
    const Field& field = grid_.fields[fields[0]];
    for (std::int64_t index = 0; index < cells() * words_of(field); ++index)
      loaded.push_back(out.keep(
          ir::load(field.type, staged_word(field, array, row, index, {}).address, ir::trusted(field.type))));
    return loaded;
  }
  for (const std::size_t number : fields) {
    const Field& field = grid_.fields[number];
    for (std::int64_t cell = 0; cell < cells(); ++cell) {
      const Expr value = ir::load(field.type, address(field, array, row, cell), ir::trusted(field.type));
      loaded.push_back(out.keep(
          spare.empty() ? value : ir::select(is_in(spare, row, cell), ir::number(field.type, 1), value)));
    }
  }
  return loaded;
}

std::vector<Patch> Tile::unpack(const std::vector<std::size_t>& fields, const Patch& loaded, const Box& spare,
                                Emitter& out) {
  std::vector<Patch> patches(fields.size());
  if (!stages(fields, spare)) {
    for (std::size_t index = 0; index < loaded.size(); ++index)
      patches[index / cells()].push_back(loaded[index]);
    return patches;
  }
  const Scalar type = grid_.fields[fields[0]].type;
  const std::int64_t words = words_of(grid_.fields[fields[0]]);
  for (std::int64_t cell = 0; cell < cells(); ++cell) {
    for (std::int64_t word = 0; word < words; ++word)
      out.emit(ir::Store{staging(type, add(lane_, i32(word * warp))), loaded[cell * words + word],
                         ir::trusted(type)});
    out.emit(ir::Barrier{warp});
    for (std::size_t k = 0; k < fields.size(); ++k) {
      const Expr word = add(scaled(lane_, words), i32(grid_.fields[fields[k]].offset / size_of(type)));
      patches[k].push_back(out.keep(ir::load(type, staging(type, word), ir::trusted(type))));
    }
    out.emit(ir::Barrier{warp});
  }
  return patches;
}

void Tile::store(const std::vector<std::size_t>& fields, const std::vector<Patch>& values, const Expr& array,
                 std::int64_t row, const Box& box, Emitter& out) {
  const Field& first = grid_.fields[fields[0]];
  const std::int64_t words = words_of(first);
  if (stages(fields, {}) && std::cmp_equal(fields.size(), words)) {
    const ir::Access access = ir::trusted(first.type);
    for (std::int64_t cell = 0; cell < cells(); ++cell) {
      for (std::size_t k = 0; k < fields.size(); ++k)
        out.emit(ir::Store{staging(first.type, add(scaled(lane_, words), i32(grid_.fields[fields[k]].offset /
                                                                             size_of(first.type)))),
                           values[k][cell], access});
      out.emit(ir::Barrier{warp});
      for (std::int64_t word = 0; word < words; ++word) {
        const Word target = staged_word(first, array, row, cell * words + word, box);
        const Expr value =
            out.keep(ir::load(first.type, staging(first.type, add(lane_, i32(word * warp))), access));
        out.emit(ir::If{target.is_owned, {{ir::Store{target.address, value, access}, out.where()}}});
      }
      out.emit(ir::Barrier{warp});
    }
    return;
  }
  const std::int64_t width = tiling_.patch[2];
  const bool may_be_cut = !(edges.is_inside && box.contains(tiling_.interior)) &&
                          (box.low[2] % width != 0 || box.high[2] % width != 0 ||
                           (grid_.wraps[2] && grid_.cells.high[2] % width != 0));
  for (std::int64_t start = 0; start < cells(); start += width) {
    ir::If all{i32(1)};
    for (std::int64_t cell = start; cell < start + width; ++cell) {
      ir::If one{owns(box, row, cell)};
      for (std::size_t k = 0; k < fields.size(); ++k) {
        const Field& field = grid_.fields[fields[k]];
        one.then.emplace_back(
            ir::Store{address(field, array, row, cell), values[k][cell], ir::trusted(field.type)},
            out.where());
      }
      all.condition = both(all.condition, one.condition);
      all.then.insert(all.then.end(), one.then.begin(), one.then.end());
      if (may_be_cut) all.otherwise.emplace_back(std::move(one), out.where());
    }
    out.emit(std::move(all));
  }
}

}  // namespace accsh::plan::fusion
