#include "plan/fusion/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "ir/builtin.hpp"
#include "ir/walk.hpp"
#include "plan/fusion/costs.hpp"
#include "plan/gpu/folds.hpp"

namespace accsh::plan::fusion {
namespace {

// A GPU of the H100's kind. Only ratios matter, and they differ little among GPUs that are good at `double`.
constexpr double multiprocessors = 132;
constexpr double load_seconds = 0.5e-6, lone_slot_seconds = 2.5e-9;
constexpr std::int64_t registers_per_multiprocessor = 65536, most_registers = 232;
constexpr std::int64_t most_exchanged_bytes = 20
                                              << 10;  ///< By one stage, which has half of the shared memory.
constexpr double most_code_nodes = 60000, longest_versioned_body = 24;

std::int64_t words_in(Scalar type) { return ceiling_divide(size_of(type), 4); }

class TilingModel {
 public:
  TilingModel(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored)
      : grid_(grid), demand_(demand), traffic_(traffic_of(grid, demand, is_stored)) {
    for (const Stage& stage : grid.stages) costs_.push_back(cost_of_cell(*stage.sweep));
    // Beside a long body the tests for edges cost little, and a second version of it much.
    const auto is_long = [](const Slots& cost) { return cost.issue > longest_versioned_body; };
    if (std::ranges::none_of(costs_, is_long)) interior_ = interior_of(grid, demand);
    for (const Version& version : demand.versions) {
      const Field& field = grid.fields[version.field];

      if (!version.is_needed()) continue;
      widest_ = std::max<std::int64_t>(widest_, size_of(field.type));
      has_staging_ |= is_staged(grid, field.array);
      carried_words_ += (version.lead - version.oldest) * words_in(field.type);
      if (!version.stage && version.spare.empty()) loaded_words_ += words_in(field.type);
    }
  }

  [[nodiscard]] std::optional<Tiling> best() const {
    using Shapes = std::vector<std::pair<std::int64_t, std::int64_t>>;
    const Shapes shapes = is_stacked() ? Shapes{{1, 8}, {1, 16}, {2, 8}, {2, 16}, {4, 8}} : Shapes{{1, 4}};
    std::optional<Tiling> best;
    for (const std::int64_t columns : {1, 2, 4}) {
      for (const auto& [height, workers] : shapes) {
        if (columns * widest_ > (has_staging_ ? widest_ : 2 * widest_access)) continue;
        std::optional<Tiling> tiling = shaped({1, height, columns}, workers);
        if (tiling && estimate(*tiling) && (!best || tiling->seconds < best->seconds)) best = tiling;
      }
    }
    return best;
  }

 private:
  [[nodiscard]] bool is_stacked() const { return grid_.rank == 3; }

  [[nodiscard]] std::optional<Tiling> shaped(Point patch, std::int64_t workers) const {
    Tiling tiling = Tiling::of(demand_);
    tiling.patch = patch;
    tiling.workers = workers;
    tiling.interior = interior_;
    tiling.span = {0, is_stacked() ? workers * patch[1] : 1, warp * patch[2]};
    if (!tiling.cover(grid_, demand_)) return std::nullopt;
    if (grid_.rank == 2) {
      if (tiling.tiles[2] < 32 && (tiling.tiles[2] - 1) % 4 < 2) tiling.workers = 2;

      tiling.tiles[2] = ceiling_divide(tiling.tiles[2], tiling.workers);
    }
    // A thread needs some 16 words on their way to keep the memory busy. With as many rows as a version has
    // in use, its registers need not be shifted.
    tiling.patch[0] = tiling.warm_up != 0
                          ? 3
                          : std::clamp<std::int64_t>(
                                16 / std::max<std::int64_t>(loaded_words_ * patch[1] * patch[2], 1), 1, 4);
    tiling.prefetches = tiling.warm_up != 0;
    return tiling;
  }

  struct Exchanges {
    Slots slots;
    std::int64_t input_words = 0, shared_bytes = 0;
  };

  /// What a thread takes from its neighbours for one row of a stage.
  [[nodiscard]] Exchanges exchanges_of(std::size_t number, const Tiling& tiling) const {
    const Stage& stage = grid_.stages[number];
    std::set<std::pair<std::size_t, Point>> places;
    for (const GridReference& reference : stage.references) {
      for (const Tap& tap : reference.taps) {
        for (std::int64_t k = 0; k < tiling.patch[1] * tiling.patch[2]; ++k)
          places.insert(
              {reference.field,
               {tap.shift[0], k / tiling.patch[2] + tap.shift[1], k % tiling.patch[2] + tap.shift[2]}});
      }
    }
    Exchanges exchanges;
    std::set<std::pair<std::size_t, Point>> posted;
    for (const auto& [field, place] : places) {
      const Scalar type = grid_.fields[field].type;
      const std::int64_t lanes = floor_divide(place[2], tiling.patch[2]);
      if (place[0] == 0) exchanges.input_words += words_in(type);
      if (lanes != 0)
        exchanges.slots = exchanges.slots + Slots{1.5, 0, 4} * static_cast<double>(words_in(type));
      if (floor_divide(place[1], tiling.patch[1]) != 0 &&
          posted.insert({field, {place[0], place[1], place[2] - lanes * tiling.patch[2]}}).second) {
        exchanges.slots = exchanges.slots + Slots{1.5, 0, 8} * static_cast<double>(words_in(type));
        exchanges.shared_bytes += std::max<std::int64_t>(size_of(type), 4) * warp * tiling.workers;
      }
    }
    return exchanges;
  }

  [[nodiscard]] std::int64_t staged_bytes(const Tiling& tiling) const {
    std::int64_t bytes = 0;
    for (std::size_t array = 0; array < grid_.arrays.size(); ++array) {
      if (is_staged(grid_, array))
        bytes = std::max(bytes, grid_.arrays[array].cell_bytes() * warp * tiling.workers);
    }
    return bytes;
  }

  /// Gives whether the GPU has room for it.
  bool estimate(Tiling& tiling) const {
    const std::int64_t cells = tiling.patch[1] * tiling.patch[2], threads = warp * tiling.workers;
    Slots work = Slots{16} + (has_staging_ ? Slots{6, 0, 16} : Slots{2, 0, 4}) *
                                 static_cast<double>(cells * loaded_words_);
    double nodes = 0;
    std::int64_t busiest = 0, shared_bytes = 0;
    for (std::size_t stage = 0; stage < grid_.stages.size(); ++stage) {
      if (demand_.stages[stage].reach.empty()) continue;
      const Exchanges exchanges = exchanges_of(stage, tiling);
      const auto outputs = static_cast<double>(demand_.stages[stage].outputs.size());
      const bool is_at_edge = !interior_.empty() && (grid_.stages[stage].domain & interior_).empty();
      work = work + (exchanges.slots + (costs_[stage] + Slots{1 + outputs}) * static_cast<double>(cells)) *
                        (is_at_edge ? 0.4 : 1);
      nodes += static_cast<double>(cells) * (3 * costs_[stage].issue + 20 * outputs + 20);
      busiest = std::max(busiest, exchanges.input_words);
      shared_bytes = std::max(shared_bytes, exchanges.shared_bytes);
    }

    const auto registers_for = [&](std::int64_t rows) {
      return 28 + busiest + cells * (carried_words_ + loaded_words_ * rows * (tiling.prefetches ? 2 : 1));
    };
    const std::int64_t room = std::min(most_registers, registers_per_multiprocessor / threads);
    std::int64_t& rows = tiling.patch[0];
    while (rows > 1 && (registers_for(rows) > std::min<std::int64_t>(room, interior_.empty() ? 128 : 168) ||
                        nodes * static_cast<double>(rows) > most_code_nodes / 4))
      --rows;
    if (registers_for(rows) > room || nodes > most_code_nodes ||
        2 * shared_bytes + staged_bytes(tiling) > 2 * most_exchanged_bytes)
      return false;

    if (rows != 3) work.issue += static_cast<double>(cells * carried_words_) / static_cast<double>(rows);
    const double slots = work.total();
    const std::int64_t at_once = std::min<std::int64_t>(
        registers_per_multiprocessor / std::min(room, registers_for(rows)) / threads, 2048 / threads);
    const Fusion::Grid launch = tiling.grid(static_cast<std::uint64_t>(multiprocessors) * at_once);
    const auto walked = static_cast<double>(launch.rows + tiling.warm_up);
    const double thread_rows = static_cast<double>(launch.gangs) * static_cast<double>(threads) * walked;
    const double overlap =
        thread_rows * static_cast<double>(cells) / static_cast<double>(demand_.owned.volume());
    const double readiness = std::min(1.0, 0.35 + static_cast<double>(at_once * tiling.workers) / 25);
    const double waves = launch.gangs / (multiprocessors * static_cast<double>(at_once));
    const double alone = walked * (load_seconds / static_cast<double>(rows) + slots * lone_slot_seconds);
    tiling.seconds = std::max(time_for(grid_, traffic_.with_overlap(overlap),
                                       thread_rows * slots / readiness * (1 + 0.3 / std::max(waves, 1.0))),
                              NominalDevice::of(Processor::gpu).launch_seconds + alone);
    return true;
  }

  const Grid& grid_;
  const Demand& demand_;
  Traffic traffic_;
  Box interior_;
  std::vector<Slots> costs_;

  std::int64_t loaded_words_ = 0, carried_words_ = 0;  ///< For each cell.
  std::int64_t widest_ = 1;
  bool has_staging_ = false;
};

}  // namespace

Tiling Tiling::of(const Demand& demand) {
  Tiling tiling{.reduces = std::ranges::any_of(demand.stages, &StageDemand::reduces)};
  for (const Version& version : demand.versions) {
    if (!version.is_needed()) continue;
    tiling.warm_up = std::max(tiling.warm_up, version.lead - version.reach.low[0]);
    tiling.look_ahead = std::max(tiling.look_ahead, version.lead);
  }
  return tiling;
}

bool Tiling::cover(const Grid& grid, const Demand& demand) {
  const Box &owned = demand.owned, &reach = demand.reach;
  for (const std::size_t axis : {1, 2}) {
    const std::int64_t grain = axis == 2 ? patch[2] : 1;
    halo[axis] = ceiling_divide(-reach.low[axis], grain) * grain;
    useful[axis] = span[axis] - halo[axis] - ceiling_divide(reach.high[axis] - 1, grain) * grain;
    if (useful[axis] <= 0) return false;
    origin[axis] = floor_divide(owned.low[axis], grain) * grain;
    tiles[axis] = ceiling_divide(owned.high[axis] - origin[axis], useful[axis]);
  }
  origin[0] = grid.rank == 1 ? 0 : owned.low[0];
  length = grid.rank == 1 ? ceiling_divide(std::exchange(tiles[2], 1), workers) : owned.length(0);
  end = owned.high[2];
  return true;
}

/// Long walks repeat less, and many short ones end together.
Fusion::Grid Tiling::grid(std::uint64_t resident_gangs) const {
  const std::int64_t across = tiles[1] * tiles[2];
  std::int64_t rows = 1;
  for (std::int64_t waves = reduces ? 2 : 8; waves >= 1; --waves) {
    rows = ceiling_divide(
        length, std::max<std::int64_t>(waves * static_cast<std::int64_t>(resident_gangs) / across, 1));
    if (rows >= 4 * warm_up) break;
  }
  rows = ceiling_divide(rows + warm_up, patch[0]) * patch[0] - warm_up;
  return {static_cast<std::uint32_t>(across * ceiling_divide(length, rows)), rows};
}

bool is_staged(const Grid& grid, std::size_t array) {
  constexpr std::int64_t largest_staged_cell = 256;
  const std::int64_t cell_bytes = grid.arrays[array].cell_bytes();
  std::set<Scalar> types;
  std::int64_t used = 0;
  for (const Field& field : grid.fields) {
    if (field.array != array) continue;
    types.insert(field.type);
    used += size_of(field.type);
    if (field.offset % size_of(field.type) != 0 || cell_bytes % size_of(field.type) != 0) return false;
  }
  return cell_bytes > widest_access && cell_bytes <= largest_staged_cell && types.size() == 1 &&
         2 * used > cell_bytes;
}

Tiling choose_tiling(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored) {
  const std::optional<Tiling> best = TilingModel(grid, demand, is_stored).best();
  if (!best) throw FusionObstacle("together they need more registers than a thread has");
  return *best;
}

}  // namespace accsh::plan::fusion
