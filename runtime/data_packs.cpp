// The data manager's short way with large arrays of row pointers: see row_pack.hpp. Whatever is unusual, and
// every mistake, is left to the general one.

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/data_manager.hpp"
#include "runtime/shipment.hpp"

namespace accsh::runtime {
namespace {

/// Fewer rows cost too little to matter.
constexpr std::int64_t fewest_rows = 64;

constexpr std::size_t most_resting = 32;

bool has_many_rows(const Section& section) {
  return section.dimensions.size() > 1 && section.dimensions[1].through_pointer &&
         section.dimensions[0].length >= fewest_rows && !section.modifiers.always();
}

/// Nothing unless the section is many rows with no gaps in them, and its table lies in its allocation.
std::optional<RowRequest> request_of(const Section& section) {
  if (!has_many_rows(section)) return std::nullopt;
  const std::vector<SpanShape> shapes = shapes_of(section);
  if (shapes.size() != 2 || shapes[1].size == 0 || !shapes[1].repeats.empty()) return std::nullopt;
  const Pointer table{section.base.address + shapes[0].offset, section.base.bounds};
  if (!lies_within(table, shapes[0].size) || shapes[0].size % sizeof(Address) != 0) return std::nullopt;
  if (shapes[0].size != 0) before_host_access(*allocation_of(table), table.address, shapes[0].size, false);
  return RowRequest{table.address, shapes[0].size, shapes[1].offset, shapes[1].size};
}

/// Whether a kernel only reads pointers from such a table, and finds no more behind them.
bool leads_to_rows(const Reach& table) {
  if (table.is_written || table.element_size != sizeof(Address) || table.links.size() != 1) return false;
  const Reach* rows = table.links.front().target;
  return table.links.front().stride == 0 && (rows == nullptr || rows->links.empty());
}

}  // namespace

DataManager::~DataManager() {
  for (std::list<RowPack>* packs : {&packs_, &resting_}) {
    for (RowPack& pack : *packs) {
      pack.kept.reset();
      memory_.untie(pack.bundle);
    }
  }
}

/// With no region it takes a dynamic reference.
bool DataManager::map_packed(const Thread& thread, Region* region, const Section& section, Queue queue) {
  const std::optional<RowRequest> request = is_shared_ ? std::nullopt : request_of(section);
  if (!request) return false;
  unpack_if_part(section.holder);
  RowPack* pack = find_pack(section);
  // The clauses of one directive merge, which takes the general way.
  if (pack != nullptr && std::ranges::count(pack->regions, region) != 0) return false;
  if (pack == nullptr ? !section.creates() : region == nullptr && !section.creates()) return false;

  Claim claim{section, lay_out(thread, section.without_rows(), present_)};
  Span& table = claim.layout.spans.front();
  if (pack == nullptr) {
    const bool is_replaced = region != nullptr && region->has_only_kernels && section.copies_out();
    pack = bring_pack(*request, *table.allocation, queue,
                      {*section.site, !section.copies_in(), queue == queue_sync, is_replaced});
    if (pack == nullptr) return false;
    pack->table->creator = region;
  }
  table.mapping = pack->table;
  attach(table);
  Shipment shipment(Direction::upload);
  add_unsent_link(table, shipment);
  if (region == nullptr) {
    ++pack->dynamic;
    ++pack->table->dynamic;
  } else {
    ++pack->table->structured;
    pack->regions.push_back(region);
    claim.pack = pack;
    region->claims.push_back(std::move(claim));
  }
  shipment.send(residency_, queue, *section.site);
  return true;
}

bool DataManager::map_implicit_packed(Region& region, const ImplicitData& data, Pointer pointer) {
  if (region.is_in_team) return false;  // Its rows need twins.
  Allocation* table = allocation_of(pointer);
  if (table == nullptr || table->side != Side::host || data.reach == nullptr || !leads_to_rows(*data.reach))
    return false;
  if (table->extent() < fewest_rows * sizeof(Address) || table->extent() % sizeof(Address) != 0 ||
      (pointer.address - table->base) % sizeof(Address) != 0) {
    return false;
  }
  const Reach* rows = data.reach->links.front().target;
  const bool is_written = rows == nullptr || rows->is_written;
  before_host_access(*table, table->base, table->extent(), false);
  RowPack* pack =
      bring_pack({table->base, table->extent()}, *table, queue_sync, {data.site, false, true, is_written});
  if (pack == nullptr) return false;
  pack->is_written = is_written;
  residency_.set_writable_by_pointers(pack->table->block, false);
  pack->regions.push_back(&region);
  pack->table->creator = &region;
  pack->table->is_implicit = true;
  pack->table->structured = 1;
  region.queue = queue_sync;  // As for any implicit copy.
  region.implicit.push_back(pack->table);
  region.walks.emplace(pack->table, data.reach, 0);
  return true;
}

bool DataManager::exit_packed(const Thread& thread, const Section& section, Queue queue) {
  RowPack* pack = find_pack(section);
  if (pack == nullptr || pack->dynamic == 0 || pack->table->dynamic != pack->dynamic) return false;
  const std::uint64_t kept = section.finalize ? 0 : pack->dynamic - 1;
  const bool is_last = kept == 0 && pack->regions.empty();
  if (is_last && !can_leave(*pack)) return false;

  Claim claim{section, lay_out(thread, section.without_rows(), present_)};
  Span& table = claim.layout.spans.front();
  table.mapping = pack->table;
  table.is_attached = table.holder != 0;
  table.mapping->dynamic = pack->dynamic = kept;
  if (is_last) remove_pack(*pack, queue, section.copies_out(), *section.site);
  let_go({&claim, 1}, queue, false);
  return true;
}

bool DataManager::update_packed(const Section& section, Queue queue) {
  const RowPack* pack = find_pack(section);
  if (pack == nullptr || !is_whole(*pack)) return false;
  if (pack->kept != nullptr) pack->kept->give_up();
  const Direction direction =
      section.action == DataAction::update_device ? Direction::upload : Direction::download;
  device_.transfer_all(direction, pack->convoy, queue, *section.site);
  return true;
}

void DataManager::copy_back_packs(const Region& region) {
  for (RowPack& pack : packs_) {
    if (!pack.is_written || pack.regions.front() != &region) continue;
    if (!can_leave(pack)) return unpack();
    copy_out_pack(pack, queue_sync, *pack.table->site);
  }
}

void DataManager::copy_out_pack(RowPack& pack, Queue queue, const Site& site) {
  if (queue != queue_sync) pack.stop_keeping();
  if (pack.kept == nullptr || !pack.kept->copy_out(site))
    device_.transfer_all(Direction::download, pack.convoy, queue, site);
}

/// Afterwards the region's claims and implicit mappings are ordinary ones, of whole arrays or of their tables
/// alone.
void DataManager::leave_packs(Region& region, bool copies_out) {
  for (Claim& claim : region.claims) {
    if (claim.pack != nullptr && claim.pack->references() == 1 && !can_leave(*claim.pack)) unpack();
    RowPack* pack = std::exchange(claim.pack, nullptr);
    if (pack == nullptr) continue;
    const bool is_due = copies_out && claim.section.copies_out();
    claim.section.action = DataAction::create;
    std::erase(pack->regions, &region);
    if (pack->references() == 0) remove_pack(*pack, region.queue, is_due, *claim.section.site);
  }
  for (auto next = packs_.begin(); next != packs_.end();) {
    RowPack& pack = *next++;
    if (std::ranges::count(pack.regions, &region) == 0) continue;
    if (!can_leave(pack)) return unpack();
    remove_pack(pack, queue_sync, false, *pack.table->site);
  }
}

RowPack* DataManager::find_pack(const Section& section) {
  const std::optional<RowRequest> request = packs_.empty() ? std::nullopt : request_of(section);
  if (!request) return nullptr;
  const auto found = std::ranges::find_if(packs_, [&](const RowPack& pack) { return pack.serves(*request); });
  return found == packs_.end() ? nullptr : &*found;
}

/// Puts the rows and their table on the device. Null unless they are all absent, and there is room for them.
RowPack* DataManager::bring_pack(const RowRequest& request, Allocation& table, Queue queue,
                                 const Lease& lease) {
  const Site& site = lease.site;
  const bool copies_in = !lease.is_zeroed;
  if (memory_.monitor != nullptr) return nullptr;  // It must hear of each row.
  if (present_.nearest(table, request.table) != nullptr) return nullptr;
  if (!wake_pack(request, queue, lease) && !make_pack(request, table, !copies_in, site)) return nullptr;
  RowPack& pack = resting_.back();
  BlockRequest block{request.table_bytes, request.table};
  block.block = residency_.lend_table({request.table, request.table + request.table_bytes}, lease);
  if (block.block == nullptr && !device_.allocate({&block, 1}, false, site)) {
    put_to_rest(pack, queue);
    return nullptr;
  }
  packs_.splice(packs_.end(), resting_, std::prev(resting_.end()));
  pack.table = &insert(request.table, request.table_bytes, table, site);
  pack.table->take(*block.block);
  pack.table->is_filled = copies_in;

  const Piece pointers{reinterpret_cast<Address>(pack.device_pointers.data()), pack.table->device,
                       request.table_bytes, nullptr, block.block};
  residency_.transfer_lazily(Direction::upload, {&pointers, 1}, queue, site);
  if (pack.kept == nullptr && lease.is_synchronous && memory_.watches.is_on() && device_.can_set_aside()) {
    pack.kept = std::make_unique<KeptRows>(residency_, memory_, device_, pack.convoy);
    pack.kept->arrive(lease.is_replaced, false);
  }
  if (!copies_in || (pack.kept != nullptr && pack.kept->copy_in(site))) return &pack;
  pack.stop_keeping();
  device_.transfer_all(Direction::upload, pack.convoy, queue, site);
  return &pack;
}

/// Both leave the pack last in `resting_`, with its bundle in use and its blocks on the device.
bool DataManager::wake_pack(const RowRequest& request, Queue queue, const Lease& lease) {
  const auto pack = std::ranges::find_if(resting_, [&](const RowPack& one) { return one.serves(request); });
  if (pack == resting_.end()) return false;
  // Work on another queue may still use the blocks.
  const bool is_in_order = queue == pack->last_queue || queue == queue_sync || pack->last_queue == queue_sync;
  if (!lease.is_synchronous || !memory_.watches.is_on()) pack->stop_keeping();
  if (is_in_order && memory_.wake(pack->bundle) &&
      device_.take_back(pack->ticket, lease.is_zeroed && pack->kept == nullptr, queue, lease.site)) {
    if (pack->kept != nullptr) pack->kept->arrive(lease.is_replaced, lease.is_zeroed);
    resting_.splice(resting_.end(), resting_, pack);
    return true;
  }
  forget_pack(pack);
  return false;
}

bool DataManager::make_pack(const RowRequest& request, Allocation& table, bool is_zeroed, const Site& site) {
  std::list<RowPack> made(1);
  RowPack& pack = made.front();
  pack.request = request;
  if (!pack.find_rows(memory_, table) || !memory_.tie(pack.bundle)) return false;
  resting_.splice(resting_.end(), made);
  for (auto next = resting_.begin(); &*next != &pack;) {
    const auto old = next++;
    if (resting_.size() > most_resting || memory_.state_of(old->bundle) == Bundle::State::loose)
      forget_pack(old);
  }
  if (pack.give_blocks(device_, is_zeroed, site)) return true;
  forget_pack(std::prev(resting_.end()));
  return false;
}

void DataManager::forget_pack(std::list<RowPack>::iterator pack) {
  pack->stop_keeping();
  memory_.untie(pack->bundle);
  device_.discard(pack->ticket);
  resting_.erase(pack);
}

bool DataManager::is_whole(const RowPack& pack) const {
  return memory_.state_of(pack.bundle) == Bundle::State::in_use;
}

/// Whether the table goes when the pack does, and no row has been freed.
bool DataManager::can_leave(const RowPack& pack) const {
  return pack.table->structured + pack.table->dynamic == pack.references() && is_whole(pack);
}

/// The table's mapping is left to the caller, and keeps its allocation held.
void DataManager::remove_pack(RowPack& pack, Queue queue, bool copies_out, const Site& site) {
  resting_.splice(resting_.end(), packs_, std::ranges::find(packs_, pack.table, &RowPack::table));
  pack.table = nullptr;
  pack.regions.clear();
  pack.has_just_left = true;
  if (copies_out) copy_out_pack(pack, queue, site);
  put_to_rest(pack, queue);
}

void DataManager::put_to_rest(RowPack& pack, Queue queue) {
  if (pack.kept != nullptr) pack.kept->leave();
  pack.ticket = device_.set_aside(pack.convoy);
  pack.last_queue = queue;
  if (pack.ticket == 0 || !memory_.rest(pack.bundle)) memory_.untie(pack.bundle);
}

bool DataManager::is_packed(const Allocation* allocation) const {
  return !packs_.empty() && allocation != nullptr && memory_.is_tied(*allocation);
}

/// For a use that may ask for the allocation's mapping, but neither moves nor changes anything.
void DataManager::unpack_if_row(const Allocation* allocation) {
  const auto is_its_table = [&](const RowPack& pack) { return pack.table->allocation == allocation; };
  if (std::ranges::none_of(packs_, is_its_table) && is_packed(allocation)) unpack();
}

void DataManager::unpack_if_part(Address address) {
  if (!packs_.empty() && is_packed(allocation_of({address, memory_.look_up(address, Side::host)}))) unpack();
}

void DataManager::unpack_if_named(const Section& section, const Layout& layout) {
  unpack_if_part(section.holder);
  for (auto span = layout.spans.begin(); !packs_.empty() && span != layout.spans.end(); ++span) {
    if (section.action == DataAction::present && layout.shapes.size() == 1) {
      unpack_if_row(span->allocation);
    } else if (is_packed(span->allocation)) {
      unpack();
    }
  }
}

void DataManager::unpack() {
  for (RowPack& pack : std::exchange(packs_, {})) {
    pack.stop_keeping();
    const std::vector<Mapping*> mappings = map_pieces(pack);
    const std::vector<Span> spans = attach_rows(pack, mappings);
    memory_.untie(pack.bundle);
    if (pack.request.is_implicit()) {
      std::vector<Mapping*>& implicit = pack.regions.front()->implicit;
      implicit.insert(implicit.end(), mappings.begin(), mappings.end());
      continue;
    }
    for (Region* region : pack.regions) {
      Claim& claim = *std::ranges::find(region->claims, &pack, &Claim::pack);
      claim.pack = nullptr;
      claim.layout.shapes.push_back(shapes_of(claim.section).back());
      claim.layout.spans.insert(claim.layout.spans.end(), spans.begin(), spans.end());
    }
  }
}

std::vector<Mapping*> DataManager::map_pieces(const RowPack& pack) {
  std::vector<Mapping*> mappings;
  mappings.reserve(pack.convoy.pieces.size());
  for (const Piece& piece : pack.convoy.pieces) {
    Mapping& mapping = insert(piece.host, piece.size, *piece.owner, *pack.table->site);
    mapping.take(*allocation_of({piece.device, piece.block}));
    mapping.creator = pack.table->creator;
    mapping.is_filled = pack.table->is_filled;
    mapping.is_implicit = pack.request.is_implicit();
    mapping.is_written = pack.is_written;
    mapping.structured = mapping.is_implicit ? 1 : 0;
    mappings.push_back(&mapping);
  }
  return mappings;
}

/// A clause counts each row as a reference to its mapping, and has a span for it.
std::vector<Span> DataManager::attach_rows(const RowPack& pack, std::span<Mapping* const> mappings) {
  std::vector<Span> spans;
  Mapping& table = *pack.table;
  const auto count = static_cast<std::uint32_t>(pack.references());
  for (const auto& [place, piece] : pack.rows) {
    const Address holder = table.host + place * sizeof(Address), pointer = pack.pointers[place];
    table.links.try_emplace(table.links.end(), holder, Link{pointer, pack.device_pointers[place], count});
    if (pack.request.is_implicit()) continue;
    Mapping& mapping = *mappings[piece];
    mapping.structured += pack.regions.size();
    mapping.dynamic += pack.dynamic;
    spans.push_back({pointer + pack.request.offset, pack.request.size, mapping.allocation, pointer, holder,
                     &mapping, &table, true, 1});
  }
  return spans;
}

}  // namespace accsh::runtime
