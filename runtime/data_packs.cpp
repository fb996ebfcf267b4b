// The data manager's short way with large arrays of row pointers: see row_pack.hpp. Whatever is unusual, and
// every mistake, is left to the general one.

#include <algorithm>
#include <cstring>

#include "runtime/data_manager.hpp"
#include "runtime/shipment.hpp"

namespace accsh::runtime {
namespace {

/// Fewer rows cost too little to matter.
constexpr std::int64_t fewest_rows = 64;

/// Each record lies before its row, far from the last one, so it is fetched this many rows ahead.
constexpr std::size_t prefetch_distance = 16;

bool has_many_rows(const Section& section) {
  return section.dimensions.size() > 1 && section.dimensions[1].through_pointer &&
         section.dimensions[0].length >= fewest_rows && !section.always;
}

bool is_plain(const Allocation* allocation) {
  return allocation != nullptr && allocation->origin != Origin::foreign && allocation->writable_size != 0;
}

bool are_live(const RowPack& pack) {
  return std::ranges::all_of(pack.allocations, [](const Allocation* one) { return one->is_live; });
}

/// Reads the table. Gives false if a row is not a range of a plain allocation.
bool find_rows(const Memory& memory, const Span& table, RowPack& pack) {
  const std::size_t count = table.size / sizeof(Address);
  pack.pointers.resize(count);
  std::memcpy(pack.pointers.data(), reinterpret_cast<const void*>(table.start), table.size);
  pack.allocations.reserve(count + 1);
  for (std::size_t row = 0; row < count; ++row) {
    __builtin_prefetch(
        memory.look_up(pack.pointers[std::min(row + prefetch_distance, count - 1)], Side::host));
    const Pointer first{pack.pointers[row] + pack.shape.offset,
                        memory.look_up(pack.pointers[row], Side::host)};
    if (!is_plain(allocation_of(first)) || !first.allows(pack.shape.size, false)) return false;
    pack.allocations.push_back(allocation_of(first));
  }
  pack.allocations.push_back(table.allocation);
  return true;
}

}  // namespace

/// With no region it takes a dynamic reference.
bool DataManager::map_packed(const Thread& thread, Region* region, const Section& section, Queue queue) {
  if (is_shared_ || !has_many_rows(section) || is_device_pointer(section.base)) return false;
  if (memory_.monitor != nullptr) return false;  // It must hear of each row.
  unpack_if_part(section.holder);
  RowPack* pack = find_pack(section);
  // The clauses of one directive merge, which takes the general way.
  if (pack != nullptr && std::ranges::count(pack->regions, region) != 0) return false;
  if (pack == nullptr ? !section.creates() : region == nullptr && !section.creates()) return false;

  Claim claim{section, lay_out(thread, section.without_rows(), present_)};
  if (claim.layout.spans.empty()) return false;
  Span& table = claim.layout.spans.front();
  if (pack == nullptr) pack = make_pack(section, table, region, queue);
  if (pack == nullptr) return false;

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
  shipment.send(device_, queue, *section.site);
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
  pack->dynamic = kept;
  if (is_last) remove_pack(*pack, section, queue, section.copies_out());
  table.mapping->dynamic = kept;
  let_go({&claim, 1}, queue, false);
  return true;
}

bool DataManager::update_packed(const Section& section, Queue queue) {
  const RowPack* pack = find_pack(section);
  if (pack == nullptr || !are_live(*pack)) return false;
  const Direction direction =
      section.action == DataAction::update_device ? Direction::upload : Direction::download;
  device_.transfer(direction, pack->rows, queue, *section.site);
  return true;
}

/// Afterwards the region's claims are ordinary ones, of whole arrays or of their tables alone.
void DataManager::leave_packs(Region& region, bool copies_out) {
  for (Claim& claim : region.claims) {
    if (claim.pack != nullptr && claim.pack->references() == 1 && !can_leave(*claim.pack)) unpack();
    RowPack* pack = std::exchange(claim.pack, nullptr);
    if (pack == nullptr) continue;
    const bool is_due = copies_out && claim.section.copies_out();
    claim.section.action = DataAction::create;
    std::erase(pack->regions, &region);
    if (pack->references() == 0) remove_pack(*pack, claim.section, region.queue, is_due);
  }
}

RowPack* DataManager::find_pack(const Section& section) {
  if (!has_many_rows(section)) return nullptr;
  const auto found = std::ranges::find_if(packs_, [&](const RowPack& pack) {
    return pack.base == section.base.address && pack.dimensions == section.dimensions &&
           std::memcmp(reinterpret_cast<const void*>(pack.table->host), pack.pointers.data(),
                       pack.table->size) == 0;
  });
  return found == packs_.end() ? nullptr : &*found;
}

/// Null unless the table and all its rows are absent, and the device has room for them.
RowPack* DataManager::make_pack(const Section& section, const Span& table, const Region* region,
                                Queue queue) {
  const std::vector<SpanShape> shapes = shapes_of(section);
  if (shapes.size() != 2 || shapes[1].size == 0 || !shapes[1].repeats.empty()) return nullptr;
  if (!is_plain(table.allocation) || table.size % sizeof(Address) != 0) return nullptr;
  RowPack made{.base = section.base.address, .dimensions = section.dimensions, .shape = shapes[1]};
  if (!find_rows(memory_, table, made) || !memory_.hold_packed(made.allocations)) return nullptr;

  // The table's block comes last, as its allocation does.
  const std::size_t count = made.pointers.size();
  const std::int64_t offset = made.shape.offset;
  std::vector<BlockRequest> requests;
  requests.reserve(count + 1);
  for (const Address pointer : made.pointers) requests.push_back({made.shape.size, pointer + offset});
  requests.push_back({table.size, table.start});
  if (!device_.allocate(requests, !section.copies_in(), *section.site)) {
    memory_.drop_packed(made.allocations);
    return nullptr;
  }
  made.table = &insert(table.start, table.size, *table.allocation, *section.site);
  made.table->take(*requests.back().block);
  made.table->creator = region;
  made.table->is_filled = section.copies_in();

  std::vector<Address> device_pointers(count);
  made.rows.reserve(count + 1);
  for (std::size_t row = 0; row < count; ++row) {
    Allocation& block = *requests[row].block;
    const Address host = requests[row].like;
    block.section_offset = host - made.allocations[row]->base;
    made.rows.push_back({host, block.base, block.size, made.allocations[row], &block});
    device_pointers[row] = block.base - offset;
    if (offset != 0) device_.note_pointer({device_pointers[row], &block});
  }
  made.rows.push_back({reinterpret_cast<Address>(device_pointers.data()), made.table->device, table.size,
                       nullptr, made.table->block});
  const std::span<const Piece> pieces = made.rows;
  device_.transfer(Direction::upload, section.copies_in() ? pieces : pieces.last(1), queue, *section.site);
  made.rows.pop_back();
  return &packs_.emplace_back(std::move(made));
}

/// Whether the table goes when the pack does, and no row has been freed.
bool DataManager::can_leave(const RowPack& pack) {
  return pack.table->structured + pack.table->dynamic == pack.references() && are_live(pack);
}

/// The table's mapping is left to the caller.
void DataManager::remove_pack(RowPack& pack, const Section& section, Queue queue, bool copies_out) {
  const auto place = std::ranges::find(packs_, pack.table, &RowPack::table);
  const RowPack gone = std::move(*place);
  packs_.erase(place);
  if (copies_out) device_.transfer(Direction::download, gone.rows, queue, *section.site);
  departed_.reserve(departed_.size() + gone.allocations.size());
  for (const Piece& row : gone.rows) {
    departed_.push_back({{row.host, row.owner}, row.device, row.size});
    device_.release(*allocation_of({row.device, row.block}));
  }
  memory_.drop_packed(gone.allocations);
}

/// For a use that may ask for the allocation's mapping, but neither moves nor changes anything.
void DataManager::unpack_if_row(const Allocation* allocation) {
  if (allocation == nullptr || !allocation->is_packed) return;
  const auto is_its_table = [&](const RowPack& pack) { return pack.table->allocation == allocation; };
  if (std::ranges::none_of(packs_, is_its_table)) unpack();
}

void DataManager::unpack_if_part(Address address) {
  if (packs_.empty()) return;
  const Allocation* allocation = allocation_of({address, memory_.look_up(address, Side::host)});
  if (allocation != nullptr && allocation->is_packed) unpack();
}

void DataManager::unpack_if_named(const Section& section, const Layout& layout) {
  unpack_if_part(section.holder);
  for (auto span = layout.spans.begin(); !packs_.empty() && span != layout.spans.end(); ++span) {
    if (section.action == DataAction::present && layout.shapes.size() == 1) {
      unpack_if_row(span->allocation);
    } else if (span->allocation != nullptr && span->allocation->is_packed) {
      unpack();
    }
  }
}

void DataManager::unpack() {
  for (const RowPack& pack : std::exchange(packs_, {})) {
    const std::vector<Span> spans = unpack_rows(pack);
    for (Region* region : pack.regions) {
      Claim& claim = *std::ranges::find(region->claims, &pack, &Claim::pack);
      claim.pack = nullptr;
      claim.layout.shapes.push_back(pack.shape);
      claim.layout.spans.insert(claim.layout.spans.end(), spans.begin(), spans.end());
    }
    memory_.drop_packed(pack.allocations);
  }
}

std::vector<Span> DataManager::unpack_rows(const RowPack& pack) {
  std::vector<Span> spans;
  spans.reserve(pack.rows.size());
  Mapping& table = *pack.table;
  for (const Piece& row : pack.rows) {
    Mapping& mapping = insert(row.host, row.size, *row.owner, *table.site);
    mapping.take(*allocation_of({row.device, row.block}));
    mapping.structured = pack.regions.size();
    mapping.dynamic = pack.dynamic;
    mapping.creator = table.creator;
    mapping.is_filled = table.is_filled;
    const Address holder = table.host + spans.size() * sizeof(Address), pointer = pack.pointers[spans.size()];
    table.links.try_emplace(
        table.links.end(), holder,
        Link{pointer, mapping.on_device(pointer).address, static_cast<std::uint32_t>(pack.references())});
    spans.push_back({row.host, row.size, row.owner, pointer, holder, &mapping, &table, true, 1});
  }
  return spans;
}

}  // namespace accsh::runtime
