#include "plan/fusion/costs.hpp"

#include <unistd.h>
#include <set>
#include <string_view>
#include <utility>

#include "ir/builtin.hpp"
#include "ir/walk.hpp"

namespace accsh::plan::fusion {
namespace {

/// Of an access that is not by cells. Such loads mostly share their elements.
double direct_bytes(const Stage& stage, const NestReference& reference) {
  return static_cast<double>(
             std::min(reference.end - reference.first, stage.domain.volume() * size_of(reference.type) * 4)) /
         4;
}

}  // namespace

Slots cost_of_cell(const Sweep& sweep) {
  Slots cost;
  const auto add_cost = [&](const ir::Node& node) {
    if (node.operands.empty() || node.op == Op::load ||
        !(is_float(node.type) || is_float(node.operands[0]->type)))
      return;
    const std::string_view name = node.op == Op::math ? std::string_view(node.builtin()->name) : "";
    const bool is_simple = name.empty() || name.starts_with("fabs") || name.starts_with("fm");
    const double count = node.op == Op::divide || name.starts_with("sqrt") ? 9 : is_simple ? 0.7 : 24;
    cost = cost + Slots{count * (count > 1 ? 2 : 1.2), size_of(node.type) >= 8 ? 2 * count : 0};
  };
  // LLVM computes just once what is the same for all cells.
  VariableSet uniform;
  const auto varies = [&](const ir::Node& node) {
    return names_variable(node) && node.variable()->storage != ir::Storage::argument &&
           !uniform.contains(node.variable());
  };
  for (const Stmt& stmt : sweep.nest.body) {
    if (const auto* assign = stmt.as<ir::Assign>();
        assign != nullptr && !ir::any_node(assign->value, varies)) {
      uniform.insert(assign->variable);
      continue;
    }
    ir::walk_nodes(stmt, add_cost);
    ir::walk(stmt, [&](const Stmt& inner) {
      ir::for_each_target(inner, [&](Variable* set) { uniform.erase(set); });
    });
  }
  return cost;
}

Box interior_of(const Grid& grid, const Demand& demand) {
  Box inner = grid.cells;
  const auto narrow_to = [&](const Box& box) {
    if (2 * box.volume() > demand.owned.volume()) inner = inner & box;
  };
  for (const Field& field : grid.fields) inner = inner & grid.arrays[field.array].cells;
  for (const Stage& stage : grid.stages) {
    narrow_to(stage.domain);
    for (const GridReference& reference : stage.references) {
      if (!reference.taps.empty()) narrow_to(reference.taps[0].from);
    }
  }
  return 2 * inner.volume() > demand.owned.volume() ? inner : Box{};
}

Traffic traffic_of(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored) {
  Traffic traffic;
  for (const Version& version : demand.versions) {
    const Field& field = grid.fields[version.field];
    const auto bytes = [&](std::int64_t cells) { return static_cast<double>(cells * size_of(field.type)); };
    if (is_stored[field.array]) traffic.stored += bytes(version.stored.volume());
    if (!version.stage)
      traffic.loaded += bytes(version.needed.volume() - (version.needed & version.spare).volume());
  }
  for (const Stage& stage : grid.stages) {
    for (std::size_t k = 0; k < stage.references.size(); ++k) {
      if (stage.references[k].taps.empty()) traffic.loaded += direct_bytes(stage, stage.sweep->references[k]);
    }
  }
  return traffic;
}

double time_for(const Grid& grid, double bytes, double slots) {
  const bool is_gpu = grid.processor() == Processor::gpu;
  const double slots_per_second = is_gpu ? 2.4e13 : 2.3e11, speed_of_cache = is_gpu ? 2 : 2.5;
  static const auto last_level_bytes =
      static_cast<double>(std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), 8L << 20));
  const double cached_bytes = is_gpu ? 32 << 20 : last_level_bytes;
  double all_bytes = 0;
  for (const GridArray& array : grid.arrays) all_bytes += static_cast<double>(array.bytes);
  const NominalDevice device = NominalDevice::of(grid.processor());
  const double moving = bytes / device.bytes_per_second / (all_bytes < cached_bytes ? speed_of_cache : 1),
               computing = slots / slots_per_second;
  return device.launch_seconds + std::max(moving, computing) + std::min(moving, computing) / 4;
}

double folding_seconds(const Summary& launch) {
  constexpr double on_gpu = 2.5e-6;
  return launch.pattern.processor == Processor::gpu && !launch.flat.reductions.empty() ? on_gpu : 0;
}

std::vector<double> unfused_seconds(const Grid& grid) {
  std::vector<double> bytes(grid.launches.size()), slots(grid.launches.size()), seconds;
  for (const Stage& stage : grid.stages) {
    const std::int64_t cells = stage.domain.volume();
    std::set<std::pair<std::size_t, bool>> used;
    for (std::size_t k = 0; k < stage.references.size(); ++k) {
      const NestReference& reference = stage.sweep->references[k];
      if (stage.references[k].taps.empty()) {
        bytes[stage.launch] += direct_bytes(stage, reference);
      } else if ((reference.is_store || !stage.references[k].taps[0].is_sure) &&
                 used.emplace(stage.references[k].field, reference.is_store).second) {
        bytes[stage.launch] += static_cast<double>(cells * size_of(reference.type));
      }
    }
    slots[stage.launch] +=
        static_cast<double>(cells) *
        (cost_of_cell(*stage.sweep) + Slots{2, 0, 4} * static_cast<double>(stage.references.size())).total() /
        2;
  }
  for (std::size_t launch = 0; launch < bytes.size(); ++launch)
    seconds.push_back(time_for(grid, bytes[launch], slots[launch]) + folding_seconds(*grid.launches[launch]));
  return seconds;
}

}  // namespace accsh::plan::fusion
