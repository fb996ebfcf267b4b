// What an engine does with a device's data between runs, as it frees old code or shows the data.
#include <algorithm>

#include "runtime/data_manager.hpp"

namespace accsh::runtime {

void DataManager::for_each_site(const std::function<void(const Site*&)>& visit) {
  const auto visit_block = [&](const Allocation* block) {
    if (block != nullptr) visit(allocation_of(block->pointer())->site);
  };
  for (Mapping& mapping : present_.all()) {
    visit(mapping.site);
    visit_block(mapping.block);
  }
  for (const RowPack& pack : packs_) {
    for (const Piece& row : pack.convoy.pieces) visit_block(row.block);
  }
  std::ranges::for_each(program_blocks_, visit_block);
}

void DataManager::list(std::vector<PresentData>& all) {
  for (const Mapping& mapping : present_.all()) {
    PresentData data{mapping.site, mapping.host - mapping.allocation->base, mapping.size,
                     mapping.structured + mapping.dynamic};
    if (const auto pack = std::ranges::find(packs_, &mapping, &RowPack::table); pack != packs_.end()) {
      data.rows = pack->rows.size();
      data.bytes += pack->convoy.bytes;
    }
    all.push_back(data);
  }
}

}  // namespace accsh::runtime
