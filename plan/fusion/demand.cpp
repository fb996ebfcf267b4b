#include "plan/fusion/demand.hpp"

#include <algorithm>
#include <array>

namespace accsh::plan::fusion {
namespace {

constexpr std::int64_t largest_moving_cell = 512;
constexpr Box own_cell{{0, 0, 0}, {1, 1, 1}};

/// Whether all that is needed of a version lies in the box.
bool is_needed_only_in(const Version& version, const Box& box) {
  return box.contains(version.needed) || version.spare.contains(version.needed);
}

class DemandFinder {
 public:
  explicit DemandFinder(const Grid& grid) : grid_(grid) {
    for (std::size_t field = 0; field < grid.fields.size(); ++field) {
      latest_.push_back(field);
      demand_.versions.push_back({field});
    }
    for (std::size_t stage = 0; stage < grid.stages.size(); ++stage) add_versions(stage);
    for (const std::size_t last : latest_) need_in_memory(last);
    for (std::size_t stage = grid.stages.size(); stage-- > 0;) need_inputs(stage);
    for (std::size_t field = 0; field < grid.fields.size(); ++field) settle_lead(demand_.versions[field]);
  }

  /// Those whose stores could reach a cell before another tile has read it.
  [[nodiscard]] std::vector<std::size_t> overrun_arrays() {
    std::vector<std::size_t> arrays;
    for (std::size_t field = 0; field < grid_.fields.size(); ++field) {
      const Version& first = demand_.versions[field];
      const std::size_t array = grid_.fields[field].array;
      const Box changed = written_cells(field) & first.needed;
      if (grid_.arrays[array].moves || !first.is_needed() || first.spare.contains(changed)) continue;
      demand_.keeps_inputs = false;
      if (first.reach != own_cell) arrays.push_back(array);
    }
    return arrays;
  }

  Demand take() { return std::move(demand_); }

 private:
  [[nodiscard]] Box written_cells(std::size_t field) const {
    Box cells;
    for (const Version& version : demand_.versions)
      cells = version.field == field ? cells | version.written : cells;
    return cells;
  }

  void add_versions(std::size_t number) {
    const Stage& stage = grid_.stages[number];
    StageDemand& own = demand_.stages.emplace_back(StageDemand{latest_});
    own.reduces = !grid_.launches[stage.launch]->flat.reductions.empty();
    for (std::size_t k = 0; k < stage.references.size(); ++k) {
      const GridReference& store = stage.references[k];
      if (!stage.sweep->references[k].is_store || store.taps.empty()) continue;
      if (latest_[store.field] == own.inputs[store.field]) {
        own.outputs.push_back(latest_[store.field] = demand_.versions.size());
        demand_.versions.push_back({store.field, number});
      }
      Version& version = demand_.versions[latest_[store.field]];
      version.written = version.written | store.taps[0].to;
      const Box both = version.sure | store.sure;
      const bool is_box =
          both.volume() == version.sure.volume() + store.sure.volume() - (version.sure & store.sure).volume();
      version.sure = is_box ? both : std::max(version.sure, store.sure, [](const Box& a, const Box& b) {
        return a.volume() < b.volume();
      });
    }
  }

  /// The user takes the last row of `reach`.
  void need(std::size_t number, const Box& cells, const Box& spare, const Box& reach) {
    Version& version = demand_.versions[number];
    const std::int64_t row = reach.high[0] - 1;
    version.spare = version.is_needed() ? version.spare & spare : spare;
    version.oldest = version.is_needed() ? std::min(version.oldest, row) : row;
    version.is_read = true;
    version.needed = version.needed | cells;
    version.reach = version.reach | reach;
    demand_.reach = demand_.reach | reach;
  }

  void need_in_memory(std::size_t number) {
    Version& last = demand_.versions[number];
    const GridArray& array = grid_.arrays[grid_.fields[last.field].array];
    last.stored = array.moves ? array.cells : written_cells(last.field);
    if (last.stored.empty()) return;
    demand_.owned = demand_.owned | last.stored;
    need(number, last.stored, {}, own_cell);
    last.is_read = false;
  }

  void need_inputs(std::size_t number) {
    const Stage& stage = grid_.stages[number];
    StageDemand& own = demand_.stages[number];
    if (own.reduces) {
      own.reach = own_cell;
      demand_.reach = demand_.reach | own_cell;
      demand_.owned = demand_.owned | stage.domain;
    }
    for (const std::size_t output : own.outputs) own.reach = own.reach | demand_.versions[output].reach;
    if (own.reach.empty()) return;

    for (const std::size_t output : own.outputs) {
      Version& version = demand_.versions[output];
      version.lead = own.lead();
      if (!version.is_needed() || is_needed_only_in(version, version.sure)) continue;
      version.before = own.inputs[version.field];
      need(own.inputs[version.field], version.needed,
           version.sure.volume() >= version.spare.volume() ? version.sure : version.spare, own.reach);
    }
    for (std::size_t k = 0; k < stage.references.size(); ++k) {
      if (stage.sweep->references[k].is_store) continue;
      for (const Tap& tap : stage.references[k].taps) {
        if (!tap.is_sure) need(own.inputs[stage.references[k].field], tap.to, {}, own.reach + tap.shift);
      }
    }
  }

  /// The fields of a cell are loaded together.
  void settle_lead(Version& first) const {
    for (std::size_t field = 0; field < grid_.fields.size(); ++field) {
      const Version& other = demand_.versions[field];
      if (other.is_needed() && grid_.fields[field].array == grid_.fields[first.field].array)
        first.lead = std::max(first.lead, other.reach.high[0] - 1);
    }
  }

  const Grid& grid_;
  Demand demand_;
  std::vector<std::size_t> latest_;
};

/// What no stage touches has to move too.
void fill_gaps(Grid& grid, std::size_t number) {
  const GridArray& array = grid.arrays[number];
  if (array.cell_bytes() > largest_moving_cell)
    throw FusionObstacle("the elements of '" + array.name + "' are too large to copy");
  std::vector<bool> is_covered(array.cell_bytes());
  Scalar usual = Scalar::u8;
  for (const Field& field : grid.fields) {
    if (field.array == number)
      std::fill_n(is_covered.begin() + field.offset, size_of(usual = field.type), true);
  }
  for (std::int64_t offset = 0; offset < array.cell_bytes(); ++offset) {
    for (const Scalar type : {usual, Scalar::u32, Scalar::u8}) {
      const std::int64_t size = size_of(type);
      const auto place = is_covered.begin() + offset;
      const bool is_aligned = (static_cast<std::int64_t>(array.misalignment) + offset) % size == 0 &&
                              array.cell_bytes() % size == 0;
      if (!is_aligned || offset + size > array.cell_bytes() ||
          std::find(place, place + size, true) != place + size)
        continue;
      std::fill_n(place, size, true);
      grid.field_for({number, offset, type});
    }
  }
}

}  // namespace

std::vector<std::vector<std::size_t>> stored_together(const Grid& grid, const Demand& demand,
                                                      std::optional<std::size_t> stage) {
  std::vector<std::vector<std::size_t>> groups;
  for (std::size_t number = 0; number < demand.versions.size(); ++number) {
    const Version& version = demand.versions[number];
    if (version.stage != stage || version.stored.empty()) continue;
    const auto group = std::ranges::find_if(groups, [&](const std::vector<std::size_t>& each) {
      const Version& other = demand.versions[each[0]];
      return other.stored == version.stored &&
             grid.fields[other.field].array == grid.fields[version.field].array;
    });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(number);
  }
  return groups;
}

Demand find_demand(Grid& grid) {
  for (;;) {
    DemandFinder finder(grid);
    const std::vector<std::size_t> overrun = finder.overrun_arrays();
    if (overrun.empty()) return finder.take();
    for (const std::size_t array : overrun) {
      grid.arrays[array].moves = true;
      fill_gaps(grid, array);
    }
  }
}

}  // namespace accsh::plan::fusion
