#include "plan/fusion/grid.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace accsh::plan::fusion {
namespace {

constexpr std::int64_t farthest_shift = 8;
constexpr std::size_t most_arrays = 62, most_stages = 96;

/// From the slowest.
std::vector<std::size_t> axes_of_rank(std::size_t rank) {
  using Axes = std::vector<std::size_t>;
  return rank == 3 ? Axes{0, 1, 2} : rank == 2 ? Axes{0, 2} : Axes{2};
}

/// Of those with an exact address, the one that has the most iterations; else null.
const Piece* main_piece(const NestReference& reference) {
  const auto size = [](const Piece& piece) { return piece.low == piece.high ? piece.box.volume() : 0; };
  const auto found = std::ranges::max_element(reference.pieces, {}, size);
  return found != reference.pieces.end() && size(*found) != 0 ? &*found : nullptr;
}

/// The cell of a byte, and the offset in that cell.
std::pair<Point, std::int64_t> cell_at(const GridArray& array, std::int64_t offset) {
  Point cell{};
  for (std::size_t axis = 0; axis < axes; ++axis) {
    if (array.strides[axis] == 0) continue;
    cell[axis] = offset / array.strides[axis];
    offset %= array.strides[axis];
  }
  return {cell, offset};
}

Box cells_of(const Stage& stage, const Box& iterations, const Point& origin) {
  Box cells = Box::at(origin);
  for (std::size_t k = 0; k < axes; ++k) {
    const auto [axis, first, sign] = stage.counters[k];
    if (sign == 0) continue;
    cells.low[axis] = sign > 0 ? first + iterations.low[k] : first - iterations.high[k] + 1;
    cells.high[axis] = cells.low[axis] + iterations.length(k);
  }
  return cells;
}

class GridBuilder {
 public:
  explicit GridBuilder(std::span<const TracedLaunch> trace) : trace_(trace) {
    for (std::size_t launch = 0; launch < trace.size(); ++launch) {
      const auto& summary = *grid_.launches.emplace_back(static_cast<const Summary*>(trace[launch].summary));
      if (!summary.obstacle.empty()) throw FusionObstacle(summary.obstacle);
      for (const Sweep* sweep : summary.sweeps) {
        nests_.push_back({launch, sweep});
        grid_.rank = std::max(grid_.rank, sweep->rank());
      }
    }
  }

  Grid run() {
    find_shapes();
    for (Stage& nest : nests_) cut_flat_loop(nest);
    find_shapes();
    find_arrays();
    keep_results_apart();
    for (const Stage& nest : nests_) place(nest);
    check_fields();
    check_wraps();
    return std::move(grid_);
  }

 private:
  [[nodiscard]] std::uint32_t block_of(const Stage& stage, const NestReference& reference) const {
    return trace_[stage.launch].blocks[reference.argument];
  }
  [[nodiscard]] const LaunchPattern::Argument& pointer_of(const Stage& stage,
                                                          const NestReference& reference) const {
    return grid_.launches[stage.launch]->pattern.arguments[reference.argument];
  }
  [[nodiscard]] std::int64_t start_of(const Stage& stage, const NestReference& reference) const {
    return pointer_of(stage, reference).value.value_or(0);
  }

  /// A block has the strides of the first access that walks it along every axis; stores come first.
  void find_shapes() {
    const std::vector<std::size_t> used = axes_of_rank(grid_.rank);
    for (const bool of_stores : {true, false}) {
      for (const Stage& nest : nests_) {
        for (const NestReference& reference : nest.sweep->references) {
          const Piece* piece = reference.is_store == of_stores ? main_piece(reference) : nullptr;
          if (piece == nullptr) continue;
          Point sorted{}, strides{};
          std::ranges::transform(piece->strides, sorted.begin(),
                                 [](std::int64_t stride) { return std::abs(stride); });
          std::ranges::sort(sorted, std::greater());
          bool is_nested = sorted[grid_.rank - 1] >= size_of(reference.type);
          for (std::size_t k = 0; k < used.size() && is_nested; ++k) {
            strides[used[k]] = sorted[k];
            is_nested = k == 0 || (sorted[k - 1] > sorted[k] && sorted[k - 1] % sorted[k] == 0);
          }
          if (is_nested) shapes_.emplace(block_of(nest, reference), strides);
        }
      }
    }
  }

  /// A single loop over all elements of a grid takes the grid's rows and planes.
  void cut_flat_loop(Stage& nest) {
    if (nest.sweep->nest.counters.size() != 1 || shapes_.empty() || grid_.rank == 1) return;
    const auto& references = nest.sweep->references;
    const auto shaped = std::ranges::find_if(
        references, [&](const NestReference& each) { return shapes_.contains(block_of(nest, each)); });
    const Point strides =
        shaped != references.end() ? shapes_[block_of(nest, *shaped)] : shapes_.begin()->second;
    const Piece* piece = shaped != references.end() ? main_piece(*shaped) : nullptr;
    if (piece != nullptr && std::abs(piece->strides[0]) != strides[2]) return;
    for (const std::int64_t stride : {strides[0], strides[1]}) {
      const FlatNest& loops = nest.sweep->nest;
      const std::int64_t length = stride / strides[2], count = loops.counts[loops.counters.size() - 1];
      if (stride != 0 && count > length && count % length == 0)
        nest.sweep = &grid_.launches[nest.launch]->in_rows(*nest.sweep, length);
    }
  }

  /// An array is a run of whole rows or planes that overlapping accesses cover: a block may hold several.
  void find_arrays() {
    std::map<std::uint32_t, std::vector<GridArray>> parts;
    std::map<std::uint32_t, std::uint64_t> sizes;
    for (const Stage& nest : nests_) {
      for (const NestReference& reference : nest.sweep->references) {
        if (reference.pieces.empty()) continue;
        const std::uint32_t block = block_of(nest, reference);
        const auto first = static_cast<std::uint64_t>(start_of(nest, reference) + reference.first);
        sizes[block] = pointer_of(nest, reference).block_bytes;
        parts[block].push_back(
            {{block, first, static_cast<std::uint64_t>(reference.end - reference.first), reference.is_store},
             grid_.launches[nest.launch]->kernel().parameters[reference.argument]->name,
             pointer_of(nest, reference).misalignment});
      }
    }
    for (auto& [block, used] : parts) add_arrays(used, sizes[block], shapes_[block]);
    if (grid_.arrays.size() > most_arrays) throw FusionObstacle("they use too many arrays");
  }

  void add_arrays(std::vector<GridArray>& used, std::uint64_t block_bytes, Point strides) {
    const std::vector<std::size_t> order = axes_of_rank(grid_.rank);
    const auto ends_in_last_row = [&](const GridArray& part) {
      return part.offset + part.bytes > block_bytes - block_bytes % strides[order[0]];
    };
    if (strides[2] != 0 && std::ranges::any_of(used, ends_in_last_row)) strides = {};
    const auto row = static_cast<std::uint64_t>(std::max<std::int64_t>(strides[order[0]], 1));
    const bool is_whole =
        std::ranges::any_of(used, [&](const GridArray& part) { return 3 * part.bytes > 2 * block_bytes; });
    std::ranges::sort(used, {}, &GridArray::offset);
    const std::size_t first = grid_.arrays.size();
    for (GridArray part : used) {
      const std::uint64_t end = (is_whole ? block_bytes : part.offset + part.bytes + row - 1) / row * row;
      part.offset = is_whole ? 0 : part.offset / row * row;
      if (grid_.arrays.size() == first ||
          part.offset >= grid_.arrays.back().offset + grid_.arrays.back().bytes) {
        grid_.arrays.push_back(part);
        grid_.arrays.back().bytes = 0;
      }
      GridArray& array = grid_.arrays.back();
      array.bytes = std::max(array.bytes, end - array.offset);
      array.is_written |= part.is_written;
    }
    for (GridArray& array : std::span(grid_.arrays).subspan(first)) {
      array.misalignment = (array.misalignment + array.offset) % widest_access;
      if (strides[2] == 0) continue;
      array.strides = strides;
      array.cells = Box::at({});
      auto outer = static_cast<std::int64_t>(array.bytes);
      for (const std::size_t axis : order)
        array.cells.high[axis] = std::exchange(outer, strides[axis]) / strides[axis];
      if (std::ranges::max(array.cells.high) > INT32_MAX / 2)
        throw FusionObstacle("'" + array.name + "' is too long");
    }
  }

  /// A result is complete only when the kernel ends.
  void keep_results_apart() const {
    std::set<std::uint32_t> blocks;
    for (const GridArray& array : grid_.arrays) blocks.insert(array.block);
    for (std::size_t launch = 0; launch < trace_.size(); ++launch) {
      for (const Variable* target : mentioned(grid_.launches[launch]->flat.before)) {
        if (target->storage == ir::Storage::argument && target->scalar == Scalar::ptr &&
            !blocks.insert(trace_[launch].blocks[target->index]).second)
          throw FusionObstacle("one uses the result of the other's reduction");
      }
    }
  }

  [[nodiscard]] GridReference locate(const Stage& stage, const NestReference& reference) const {
    const std::int64_t start = start_of(stage, reference);
    const auto found = std::ranges::find_if(grid_.arrays, [&](const GridArray& array) {
      return array.block == block_of(stage, reference) &&
             std::cmp_less(start + reference.first, array.offset + array.bytes);
    });
    return {static_cast<std::size_t>(found - grid_.arrays.begin()),
            start - static_cast<std::int64_t>(found->offset)};
  }

  /// Puts each iteration at the cell that this reference has in it.
  bool anchor(Stage& stage, const NestReference& reference) const {
    const Piece* piece = main_piece(reference);
    if (piece == nullptr) return false;
    const GridReference place = locate(stage, reference);
    const GridArray& array = grid_.arrays[place.array];
    if (array.cell_bytes() == 0) return false;
    const Point cell = cell_at(array, place.start + dot(piece->strides, piece->box.low) + piece->low).first;
    Point free = array.strides;
    for (std::size_t k = 0; k < axes; ++k) {
      stage.counters[k] = {};
      if (stage.sweep->nest.counts[k] == 1) continue;
      const std::int64_t stride = piece->strides[k], sign = stride > 0 ? 1 : -1;
      const auto axis = static_cast<std::size_t>(std::ranges::find(free, std::abs(stride)) - free.begin());
      if (stride == 0 || axis == axes) return false;
      free[axis] = 0;
      stage.counters[k] = {axis, cell[axis] - sign * piece->box.low[k], sign};
    }
    stage.domain = cells_of(stage, {{}, stage.sweep->nest.counts}, cell);
    return true;
  }

  /// What one reference comes to on the grid.
  struct Trial {
    GridReference place;
    std::optional<std::int64_t> field;
    std::array<bool, axes> wraps{};
    std::int64_t sure_cells = 0;
  };

  bool add_piece(const Stage& stage, const Piece& piece, Trial& trial) const {
    const GridArray& array = grid_.arrays[trial.place.array];
    for (std::size_t k = 0; k < axes; ++k) {
      const Stage::Counter& counter = stage.counters[k];
      if (piece.box.length(k) == 1 || piece.strides[k] == counter.sign * array.strides[counter.axis])
        continue;
      // A clamped or mirrored index has another shift in each of its few iterations.
      if (piece.box.length(k) > farthest_shift + 1) return false;
      Piece first = piece, rest = piece;
      first.box.high[k] = ++rest.box.low[k];
      return add_piece(stage, first, trial) && add_piece(stage, rest, trial);
    }
    const auto [cell, field] =
        cell_at(array, trial.place.start + dot(piece.strides, piece.box.low) + piece.low);
    const Point own = cells_of(stage, Box::at(piece.box.low), stage.domain.low).low;
    Tap tap{{cell[0] - own[0], cell[1] - own[1], cell[2] - own[2]},
            cells_of(stage, piece.box, stage.domain.low),
            {},
            piece.is_sure};
    tap.to = tap.from + tap.shift;
    if (piece.low != piece.high || trial.field.value_or(field) != field || !array.cells.contains(tap.to))
      return false;
    trial.field = field;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      std::int64_t& shift = tap.shift[axis];
      if (std::abs(shift) <= farthest_shift) continue;
      shift -= shift > 0 ? array.cells.length(axis) : -array.cells.length(axis);
      trial.wraps[axis] = true;
      if (std::abs(shift) > farthest_shift) return false;
    }
    if (piece.is_sure) {
      trial.place.sure = trial.place.sure | tap.to;
      trial.sure_cells += tap.to.volume();
    }
    std::vector<Tap>& taps = trial.place.taps;
    if (const auto same = std::ranges::find(taps, tap.shift, &Tap::shift); same != taps.end()) {
      *same = {tap.shift, same->from | tap.from, same->to | tap.to, same->is_sure && tap.is_sure};
    } else {
      taps.push_back(tap);
    }
    return true;
  }

  std::optional<Trial> try_reference(const Stage& stage, const NestReference& reference) const {
    Trial trial{locate(stage, reference)};
    const std::int64_t cell_bytes = grid_.arrays[trial.place.array].cell_bytes();
    const auto fits = [&](const Piece& piece) { return add_piece(stage, piece, trial); };
    if (cell_bytes == 0 || !std::ranges::all_of(reference.pieces, fits) ||
        trial.field.value_or(0) + size_of(reference.type) > cell_bytes)
      return std::nullopt;
    std::vector<Tap>& taps = trial.place.taps;
    for (const Tap& tap : taps) {
      const auto meets = [&](const Tap& other) { return &other != &tap && !(other.from & tap.from).empty(); };
      if (std::ranges::any_of(taps, meets) ||
          (reference.is_store && (tap.shift != Point{} || tap.from != tap.to)))
        return std::nullopt;
    }
    std::ranges::sort(taps, std::greater(), [](const Tap& tap) { return tap.from.volume(); });
    if (trial.sure_cells != trial.place.sure.volume()) trial.place.sure = {};
    return trial;
  }

  [[nodiscard]] std::string name_of(const Stage& stage, const NestReference& reference) const {
    const std::string& name = grid_.arrays[locate(stage, reference).array].name;
    return name.empty() ? "an array" : "'" + name + "'";
  }

  void place(Stage stage) {
    const std::vector<NestReference>& references = stage.sweep->references;
    const auto stores = [](const NestReference& each) { return each.is_store && !each.pieces.empty(); };
    const bool has_stores = std::ranges::any_of(references, stores);
    if (!has_stores && grid_.launches[stage.launch]->flat.reductions.empty()) return;
    const auto anchors = [&](const NestReference& each) {
      return stores(each) == has_stores && anchor(stage, each);
    };
    if (std::ranges::none_of(references, anchors))
      throw FusionObstacle("their loops do not run over the same grid");
    const auto stays = [&](const NestReference& each) { return !stores(each) || try_reference(stage, each); };
    if (!std::ranges::all_of(references, stays)) return place_in_parts(stage);

    for (const NestReference& reference : references) {
      GridReference& place = stage.references.emplace_back();
      if (reference.pieces.empty()) continue;
      place = locate(stage, reference);
      if (const std::optional<Trial> trial = try_reference(stage, reference)) {
        place = trial->place;
        place.field = grid_.field_for({place.array, trial->field.value_or(0), reference.type});
        grid_.cells = grid_.cells | grid_.arrays[place.array].cells;
        for (std::size_t axis = 0; axis < axes; ++axis) grid_.wraps[axis] |= trial->wraps[axis];
      } else if (grid_.arrays[place.array].is_written) {
        throw FusionObstacle("one writes " + name_of(stage, reference) +
                             ", and one reads it at places that are not near its own");
      }
    }
    grid_.stages.push_back(std::move(stage));
    if (grid_.stages.size() > most_stages) throw FusionObstacle("they have too many loops");
  }

  /// A loop that stores to several cells, as one that sets two opposite edges does, becomes a stage for each.
  void place_in_parts(const Stage& whole) {
    const Summary& summary = *grid_.launches[whole.launch];
    const std::vector<NestReference>& references = whole.sweep->references;
    const std::size_t first_part = grid_.stages.size();
    std::vector<bool> is_placed(references.size());
    for (std::size_t first = 0; first < references.size(); ++first) {
      if (!references[first].is_store || references[first].pieces.empty() || is_placed[first]) continue;
      Stage part = whole;
      if (!summary.flat.reductions.empty() || !anchor(part, references[first]) ||
          !try_reference(part, references[first]))
        throw FusionObstacle("the stores to " + name_of(whole, references[first]) +
                             " do not follow the loop");
      std::vector<bool> kept(references.size());
      for (std::size_t k = first; k < references.size(); ++k) {
        kept[k] = references[k].is_store && !is_placed[k] && try_reference(part, references[k]);
        is_placed[k] = is_placed[k] || kept[k];
      }
      place({whole.launch, &summary.with_stores(*whole.sweep, kept)});
    }
    for (std::size_t later = first_part + 1; later < grid_.stages.size(); ++later) {
      for (std::size_t earlier = first_part; earlier < later; ++earlier)
        require_apart(grid_.stages[earlier], grid_.stages[later]);
    }
  }

  void require_apart(const Stage& a, const Stage& b) const {
    for (std::size_t i = 0; i < a.references.size(); ++i) {
      for (std::size_t j = 0; j < b.references.size(); ++j) {
        const GridReference &one = a.references[i], &other = b.references[j];
        if (one.field != other.field || !(a.sweep->references[i].is_store || b.sweep->references[j].is_store))
          continue;
        for (const Tap& tap : one.taps) {
          if (std::ranges::any_of(other.taps, [&](const Tap& each) { return !(each.to & tap.to).empty(); }))
            throw FusionObstacle("the stores to " + name_of(a, a.sweep->references[i]) +
                                 " depend on each other");
        }
      }
    }
  }

  void check_fields() const {
    for (const Field& field : grid_.fields) {
      const auto overlaps = [&](const Field& other) {
        return other != field && other.array == field.array && other.offset <= field.offset &&
               field.offset < other.offset + size_of(other.type);
      };
      if (grid_.arrays[field.array].is_written && std::ranges::any_of(grid_.fields, overlaps))
        throw FusionObstacle("'" + grid_.arrays[field.array].name + "' is used as two types");
    }
  }

  void check_wraps() const {
    for (std::size_t axis = 0; axis < axes; ++axis) {
      const auto differs = [&](const Field& field) {
        return grid_.arrays[field.array].cells.length(axis) != grid_.cells.length(axis);
      };
      const auto sticks_out = [&](const Stage& stage) {
        return stage.domain.low[axis] < 0 || stage.domain.high[axis] > grid_.cells.high[axis];
      };
      if (grid_.wraps[axis] &&
          (std::ranges::any_of(grid_.fields, differs) || std::ranges::any_of(grid_.stages, sticks_out)))
        throw FusionObstacle("their periodic arrays differ in size");
    }
  }

  std::span<const TracedLaunch> trace_;
  Grid grid_;
  std::vector<Stage> nests_;               ///< Not yet placed.
  std::map<std::uint32_t, Point> shapes_;  ///< The strides, by block.
};

}  // namespace

std::size_t Grid::field_for(const Field& field) {
  const auto place = static_cast<std::size_t>(std::ranges::find(fields, field) - fields.begin());
  if (place == fields.size()) fields.push_back(field);
  return place;
}

Grid lay_on_grid(std::span<const TracedLaunch> trace) { return GridBuilder(trace).run(); }

}  // namespace accsh::plan::fusion
