// The data manager's handling of explicit clauses.

#include <algorithm>

#include "runtime/data_manager.hpp"
#include "runtime/offload.hpp"
#include "runtime/shipment.hpp"
#include "runtime/thread.hpp"

namespace accsh::runtime {
namespace {

bool names_pointer(DataAction action) { return action == DataAction::attach || action == DataAction::detach; }

bool does_nothing(DataAction action) {
  return action == DataAction::link || action == DataAction::deviceptr || action == DataAction::use_device;
}

/// `s` for `s.values` and for `s->rows[2]`.
std::string_view variable_of(const Section& section) {
  const std::string_view name = section.site->name;
  return name.substr(0, name.find_first_of(".-["));
}

/// Rows mostly come in order.
void sort_by_start(auto& spans) {
  if (!std::ranges::is_sorted(spans, {}, &Span::start)) std::ranges::sort(spans, {}, &Span::start);
}

[[noreturn]] void fail_partly_present(const Section& section, const Span& span, const Mapping& mapping) {
  const Address base = span.allocation->base;
  throw Fault(
      Kind::partly_present, section.site->where,
      "{} is only partly on the device: it takes {} bytes from offset {}, and {} bytes from offset {} "
      "are present",
      section.spelling(), span.size, span.start - base, mapping.size,
      static_cast<std::int64_t>(mapping.host - base))
      .note(mapping.site->where, "'{}' was mapped here; widen this section", mapping.site->name);
}

[[noreturn]] void fail_freed(const Section& section) {
  throw Fault(Kind::use_after_free, section.site->where,
              "{} is to be copied to the host, but its memory was freed; free it after the region",
              section.spelling());
}

}  // namespace

void DataManager::map(const Thread& thread, Region& region, Section section) {
  if (section.modifiers.has_one_counter && !is_shared_ && std::ranges::count(openmp_regions_, &region) == 0)
    openmp_regions_.push_back(&region);
  if (does_nothing(section.action) || share_present(region, section)) return;
  if (map_packed(thread, &region, section, region.queue)) return;
  Claim claim{std::move(section)};
  if (names_pointer(claim.section.action)) {
    map_pointer(thread, claim, region.queue);
    region.claims.push_back(std::move(claim));
    return;
  }
  // Rows that an earlier clause of this directive has brought are still to be copied as this one says.
  const auto has_brought_them = [&](const Claim& earlier) {
    return !earlier.skips_rows && earlier.section.base.address == claim.section.base.address;
  };
  claim.skips_rows = claim.section.has_rows() && !claim.section.modifiers.always() &&
                     std::ranges::none_of(region.claims, has_brought_them) &&
                     known_rows_.contains(claim.section);
  claim.layout = claim.skips_rows ? lay_out_for_device(thread, claim.section.without_rows())
                                  : lay_out_for_device(thread, claim.section);
  if (is_shared_) {
    if (claim.section.modifiers.capture) captures_.add(region, claim.section, claim.layout);
    if (claim.section.copies_out()) region.claims.push_back(std::move(claim));
    return;
  }
  if (widen(thread, region, claim)) return;

  find_mappings(claim.section, claim.layout);
  if (claim.section.action == DataAction::present) require_present(claim.section, claim.layout);
  if (claim.section.creates()) create_absent(claim, &region, region.queue);
  for (const Span& span : claim.layout.spans) {
    if (span.mapping != nullptr) ++span.mapping->structured;
  }
  Claim& made = region.claims.emplace_back(std::move(claim));
  fill(made, &region, region.queue);
  if (made.section.has_rows() && !made.skips_rows) known_rows_.add(made.section, made.layout);
  attach_late(region);
}

void DataManager::enter(const Thread& thread, Section section, Queue queue) {
  if (does_nothing(section.action)) return;
  Claim claim{std::move(section)};
  if (names_pointer(claim.section.action)) {
    map_pointer(thread, claim, queue);
  } else if (!map_packed(thread, nullptr, claim.section, queue)) {
    claim.layout = lay_out_for_device(thread, claim.section);
    if (is_shared_) return;
    find_mappings(claim.section, claim.layout);
    if (claim.section.action == DataAction::present) require_present(claim.section, claim.layout);
    if (claim.section.creates()) create_absent(claim, nullptr, queue);
    fill(claim, nullptr, queue);
  }
  finish(queue);
}

void DataManager::exit(const Thread& thread, Section section, Queue queue) {
  if (does_nothing(section.action)) return;
  count_skipped_rows(thread);
  forget_departed();
  if (names_pointer(section.action)) {
    if (section.base.address == 0) return;
    unpack_if_part(section.base.address);
    Shipment shipment(Direction::upload);
    detach(section.base.address, section.finalize, shipment);
    shipment.send(residency_, queue, *section.site);
  } else if (!exit_packed(thread, section, queue)) {
    Claim claim{std::move(section)};
    claim.layout = lay_out_for_device(thread, claim.section);
    if (is_shared_) return;
    find_mappings(claim.section, claim.layout);
    const auto ends_structured = [&](const Span& span) {
      const Mapping* mapping = span.mapping;
      return mapping != nullptr && mapping->structured != 0 &&
             (mapping->dynamic == 0 || claim.section.finalize);
    };
    if (claim.section.modifiers.has_one_counter && std::ranges::any_of(claim.layout.spans, ends_structured))
      merge_counters();
    for (Span& span : claim.layout.spans) {
      span.is_attached = span.holder != 0 && (span.mapping != nullptr || span.size == 0);
      if (span.mapping == nullptr || span.mapping->dynamic == 0) continue;
      span.mapping->dynamic = claim.section.finalize ? 0 : span.mapping->dynamic - 1;
    }
    let_go({&claim, 1}, queue, true);
  }
  finish(queue);
}

void DataManager::update(const Thread& thread, const Section& section, Queue queue) {
  if (update_packed(section, queue)) return finish(queue);
  Layout layout = lay_out_for_device(thread, section);
  if (is_shared_) return captures_.update(layout, section.action == DataAction::update_device);
  find_mappings(section, layout);
  if (!section.if_present) require_present(section, layout);
  Shipment shipment(section.action == DataAction::update_device ? Direction::upload : Direction::download);
  for (const Span& span : layout.spans) {
    // The tables of row pointers only lead to the data.
    if (span.mapping == nullptr || span.level + 1 != layout.shapes.size()) continue;
    layout.for_each_run(
        span, [&](Address start, std::uint64_t bytes) { shipment.add(*span.mapping, start, bytes); });
  }
  shipment.send(residency_, queue, *section.site);
  finish(queue);
}

void DataManager::close(Region& region, bool copies_out) {
  forget_departed();
  std::erase(openmp_regions_, &region);
  // Whatever goes wrong in copying, the region's references must go.
  std::exception_ptr failure;
  try {
    collect_results(region, copies_out);
    if (copies_out) copy_back_implicit(region);
  } catch (...) {
    failure = std::current_exception();
  }
  for (Mapping* mapping : std::exchange(region.shared, {})) {
    if (--mapping->structured == 0 && !mapping->is_referenced()) remove(*mapping);
  }
  captures_.close(region, copies_out && !failure);
  leave_packs(region, copies_out && !failure);
  for (Allocation* block : std::exchange(region.snapshots, {})) device_.release(*block);
  for (Mapping* mapping : std::exchange(region.implicit, {})) {
    mapping->creator = nullptr;
    if (--mapping->structured == 0 && !mapping->is_referenced()) remove(*mapping);
  }
  std::vector<Claim> claims = std::exchange(region.claims, {});
  for (Claim& claim : claims) {
    for (const Span& span : claim.layout.spans) {
      if (span.mapping == nullptr) continue;
      --span.mapping->structured;
      if (span.mapping->creator == &region) span.mapping->creator = nullptr;
    }
    if (claim.is_dynamic) release_dynamic(claim);
  }
  let_go(claims, region.queue, copies_out && !failure);
  if (failure) std::rethrow_exception(failure);
  // Elsewhere freeing device memory waits for the device, and programs lean on that.
  // OpenACC does not promise it, so `--check` does not.
  if (copies_out && region.queue == queue_sync && !departed_.empty() && memory_.monitor == nullptr)
    memory_.watches.is_on() ? device_.wait_for_async_queues() : device_.wait_all();
}

/// OpenMP has one reference count, so `target exit data` can end a mapping that an open region made. The
/// references of those regions become dynamic ones, and each will end as `exit data` does.
void DataManager::merge_counters() {
  unpack();
  for (Region* region : openmp_regions_) {
    for (Mapping* mapping : std::exchange(region->shared, {})) {
      region->claims.push_back(
          {{.site = mapping->site, .action = DataAction::create},
           {{SpanShape{}},
            {{mapping->host, mapping->size, mapping->allocation, mapping->host, 0, mapping}}}});
    }
    for (Claim& claim : region->claims) {
      claim.is_dynamic = true;
      for (Span& span : claim.layout.spans) {
        Mapping* mapping = std::exchange(span.mapping, nullptr);
        if (mapping == nullptr) continue;
        --mapping->structured;
        ++mapping->dynamic;
        mapping->creator = nullptr;
      }
    }
  }
}

/// What the claim named may have gone since, or have been mapped anew.
void DataManager::release_dynamic(Claim& claim) {
  for (Span& span : claim.layout.spans) {
    if (span.size == 0) continue;
    unpack_if_row(span.allocation);
    Mapping* mapping = present_.find(span.start, span.size);
    if (mapping == nullptr || !mapping->contains(span.start, span.size)) continue;
    span.mapping = mapping;
    if (mapping->dynamic != 0) --mapping->dynamic;
  }
}

bool DataManager::is_device_pointer(Pointer pointer) {
  return !is_shared_ && pointer.bounds == &no_bounds && device_.find(pointer.address) != nullptr;
}

/// The usual clause of a kernel in a loop names a plain range that an outer directive has mapped. It needs no
/// claim, unless it might copy out. Gives whether the clause was such a one.
bool DataManager::share_present(Region& region, const Section& section) {
  if (section.dimensions.size() != 1 || section.holder != 0 || section.modifiers.always() ||
      section.modifiers.capture)
    return false;
  if (section.action != DataAction::present && (!section.creates() || section.copies_out())) return false;
  const Dimension& range = section.dimensions.front();
  std::int64_t offset = 0, bytes = 0;
  if (range.stride <= 0 || __builtin_mul_overflow(range.start, range.stride, &offset) ||
      __builtin_mul_overflow(range.length, range.stride, &bytes) || bytes <= 0) {
    return false;
  }
  const Pointer first{section.base.address + offset, section.base.bounds};
  if (!lies_within(first, bytes)) return false;
  if (is_shared_) return true;

  Mapping* mapping = present_.find(first.address, bytes);
  if (mapping == nullptr || !mapping->contains(first.address, bytes) || mapping->creator == &region)
    return false;
  ++mapping->structured;
  constexpr std::size_t usual_clauses = 8;
  if (region.shared.empty()) region.shared.reserve(usual_clauses);
  region.shared.push_back(mapping);
  return true;
}

Layout DataManager::lay_out_for_device(const Thread& thread, const Section& section) {
  if (is_device_pointer(section.base)) return {};
  Layout layout = lay_out(thread, section, present_);
  unpack_if_named(section, layout);
  return layout;
}

void DataManager::find_mappings(const Section& section, Layout& layout) const {
  // A name without a range asks for whatever part of its object is on the device.
  const bool takes_any_part =
      section.dimensions.empty() || (section.action == DataAction::present && !section.is_subarray &&
                                     section.dimensions.front().length > 1);
  for (Span& span : layout.spans) {
    if (span.size == 0) continue;
    Mapping* mapping = section.dimensions.empty() ? present_.nearest(*span.allocation, span.origin)
                                                  : present_.find(span.start, span.size);
    if (mapping != nullptr && !mapping->contains(span.start, span.size)) {
      if (!takes_any_part) fail_partly_present(section, span, *mapping);
      span.start = mapping->host;
      span.size = mapping->size;
    }
    span.mapping = mapping;
  }
}

void DataManager::require_present(const Section& section, const Layout& layout) const {
  for (const Span& span : layout.spans) {
    if (span.size == 0 || span.mapping != nullptr) continue;
    throw Fault(Kind::not_present, section.site->where,
                "{}{} is not present on the device; map it first, with a data region or 'enter data'",
                span.level == 0 ? "" : "a row of ", section.spelling());
  }
}

/// A kernel has one address for each variable, so sections of one variable that a directive names, and
/// sections that overlap, must share a mapping. Then the directive starts again, knowing the wider range.
bool DataManager::widen(const Thread& thread, Region& region, const Claim& claim) {
  if (claim.layout.spans.empty() || !claim.section.creates()) return false;
  const Span& span = claim.layout.spans.front();
  if (span.size == 0) return false;
  const Mapping* own = present_.find(span.start, span.size);
  if (own != nullptr && own->contains(span.start, span.size)) return false;

  Address low = span.start, high = span.start + span.size;
  const StructBlock* struct_block = struct_block_for(*span.allocation, span.start, span.size);
  bool has_neighbour = false;
  for (const Claim& earlier : region.claims) {
    const Mapping* mapping = earlier.layout.spans.empty() ? nullptr : earlier.layout.spans.front().mapping;
    if (mapping == nullptr || mapping->creator != &region || mapping->allocation != span.allocation) continue;
    const bool overlaps = mapping->host < high && low < mapping->end();
    const bool shares_block = mapping->struct_block != nullptr && mapping->struct_block == struct_block;
    if (!overlaps && (shares_block || variable_of(earlier.section) != variable_of(claim.section))) continue;
    low = std::min(low, mapping->host);
    high = std::max(high, mapping->end());
    has_neighbour = true;
  }
  const std::pair hull(low, high);
  if (!has_neighbour || !region.implicit.empty() || std::ranges::count(region.hulls, hull) != 0) return false;
  for (Address next = low; next < high;) {
    const Mapping* inside = present_.find(next, high - next);
    if (inside == nullptr) break;
    if (inside->creator != &region || inside->host < low || inside->end() > high) return false;
    next = inside->end();
  }

  std::vector<Section> sections;
  sections.reserve(region.claims.size() + 1);
  for (const Claim& earlier : region.claims) sections.push_back(earlier.section);
  sections.push_back(claim.section);
  std::vector<Allocation*> snapshots = std::exchange(region.snapshots, {});
  std::vector<Mapping*> shared = std::exchange(region.shared, {});
  close(region, false);
  region.shared = std::move(shared);
  region.snapshots = std::move(snapshots);
  region.hulls.push_back(hull);
  for (Section& section : sections) map(thread, region, std::move(section));
  return true;
}

void DataManager::create_absent(Claim& claim, const Region* region, Queue queue) {
  std::vector<Span*> absent;
  for (Span& span : claim.layout.spans) {
    if (span.size != 0 && span.mapping == nullptr) absent.push_back(&span);
  }
  if (absent.empty()) return;
  sort_by_start(absent);

  // Rows that touch or overlap in one allocation get one mapping, so it can be walked flat too.
  std::vector<Mapping*> created;
  bool is_zeroed = !claim.section.copies_in();
  for (Span* span : absent) {
    Address low = span->start, high = low + span->size;
    if (region != nullptr && span->level == 0) {
      for (const auto& hull : region->hulls) {
        if (hull.first <= low && high <= hull.second) std::tie(low, high) = hull;
      }
    }
    is_zeroed |= claim.layout.has_gaps(*span) || high - low != span->size;
    Mapping* last = created.empty() ? nullptr : created.back();
    if (last != nullptr &&
        (low < last->end() || (low == last->end() && last->allocation == span->allocation))) {
      last->size = std::max(last->end(), high) - last->host;
    } else {
      created.push_back(&insert(low, high - low, *span->allocation, *claim.section.site));
      created.back()->creator = region;
    }
    span->mapping = created.back();
  }
  const Lease lease{*claim.section.site, is_zeroed, queue == queue_sync,
                    region != nullptr && region->has_only_kernels && claim.section.copies_out()};
  if (const Span& first = claim.layout.spans.front();
      claim.section.is_member() && std::ranges::count(created, first.mapping) != 0) {
    reserve_struct_block(*first.mapping, claim.section.modifiers.struct_bytes, lease);
  }
  give_blocks(created, lease);
}

/// Attaches the claim's pointers and copies its data in. With no region it takes the dynamic references.
void DataManager::fill(Claim& claim, const Region* region, Queue queue) {
  const Section& section = claim.section;
  std::vector<const Span*> incoming;
  for (const Span& span : claim.layout.spans) {
    const Mapping* mapping = span.mapping;
    if (mapping == nullptr || !section.copies_in()) continue;
    const bool is_new = region == nullptr ? !mapping->is_referenced() : mapping->creator == region;
    if (section.modifiers.always_in || (is_new && !mapping->is_filled)) incoming.push_back(&span);
  }
  for (Span& span : claim.layout.spans) {
    if (region == nullptr && span.mapping != nullptr) ++span.mapping->dynamic;
    attach(span);
  }
  Shipment shipment(Direction::upload, 2 * incoming.size());
  // In the order of their blocks, which is that of their host addresses, rows go in one copy.
  sort_by_start(incoming);
  for (const Span* span : incoming) {
    claim.layout.for_each_run(
        *span, [&](Address start, std::uint64_t bytes) { shipment.add(*span->mapping, start, bytes); });
    span->mapping->is_filled = span->size == span->mapping->size && !claim.layout.has_gaps(*span);
  }
  for (const Span& span : claim.layout.spans) add_unsent_link(span, shipment);
  section.modifiers.always_in ? shipment.send(residency_, queue, *section.site)
                              : shipment.send_lazily(residency_, queue, *section.site);
  if (region == nullptr || !region->has_only_kernels || !section.copies_out()) return;
  for (const Span& span : claim.layout.spans) {
    if (span.mapping == nullptr || span.mapping->creator != region || claim.layout.has_gaps(span)) continue;
    residency_.promise_copy_out(span.mapping->block, {span.start, span.start + span.size});
  }
}

/// Before `exit data` can take rows away, the open regions must hold those that they only know of.
void DataManager::count_skipped_rows(const Thread& thread) {
  for (const auto& region : thread.regions) {
    if (&region->unit->data != this) continue;
    for (std::size_t index = 0; index < region->claims.size(); ++index) {
      if (!std::exchange(region->claims[index].skips_rows, false)) continue;
      known_rows_.clear();
      map(thread, *region, region->claims[index].section);
    }
  }
}

void DataManager::copy_out(const Claim& claim, Queue queue) {
  std::vector<const Span*> outgoing;
  for (const Span& span : claim.layout.spans) {
    const bool is_due = is_shared_ ? span.size != 0
                                   : span.mapping != nullptr && (claim.section.modifiers.always_out ||
                                                                 !span.mapping->is_referenced());
    if (!is_due) continue;
    if (!span.allocation->is_live) fail_freed(claim.section);
    if (!is_shared_) outgoing.push_back(&span);
  }
  sort_by_start(outgoing);
  Shipment shipment(Direction::download, outgoing.size());
  for (const Span* span : outgoing) {
    claim.layout.for_each_run(
        *span, [&](Address start, std::uint64_t bytes) { shipment.add(*span->mapping, start, bytes); });
  }
  claim.section.modifiers.always_out ? shipment.send(residency_, queue, *claim.section.site)
                                     : shipment.send_lazily(residency_, queue, *claim.section.site);
}

/// For claims whose references are already gone: copies out, detaches, and removes what nothing refers to.
void DataManager::let_go(std::span<Claim> claims, Queue queue, bool copies_out) {
  std::vector<Mapping*> leaving;
  for (const Claim& claim : claims) {
    for (const Span& span : claim.layout.spans) {
      Mapping* mapping = span.mapping;
      if (mapping != nullptr && !mapping->is_referenced() && !std::exchange(mapping->is_leaving, true)) {
        leaving.push_back(mapping);
      }
    }
  }
  std::exception_ptr failure;
  try {
    for (const Claim& claim : claims) {
      if (copies_out && claim.section.copies_out()) copy_out(claim, queue);
    }
  } catch (...) {
    failure = std::current_exception();
  }
  for (const Claim& claim : claims) {
    Shipment shipment(Direction::upload);
    for (const Span& span : claim.layout.spans) {
      if (span.is_attached) detach(span.holder, claim.section.finalize, shipment);
    }
    shipment.send_lazily(residency_, queue, *claim.section.site);
  }
  departed_.reserve(departed_.size() + leaving.size());
  if (!leaving.empty()) {
    const MonitoredWork work(memory_.monitor, device_, queue);
    for (Mapping* mapping : leaving) remove(*mapping);
  }
  if (failure) std::rethrow_exception(failure);
}

Mapping& DataManager::insert(Address host, std::uint64_t size, Allocation& allocation, const Site& site) {
  memory_.hold(allocation);
  return present_.insert(host, size, allocation, site);
}

/// If the device has no room, the mappings are removed.
void DataManager::give_blocks(std::span<Mapping* const> mappings, const Lease& lease) {
  // Many short pieces move more quickly as one slab than each would be kept.
  constexpr std::uint64_t most_kept_pieces = 64, smallest_kept_piece = 64 << 10;
  const Site& site = lease.site;
  std::vector<BlockRequest> requests;
  requests.reserve(mappings.size());
  std::uint64_t bytes = 0;
  for (Mapping* mapping : mappings) {
    mapping->struct_block = struct_block_for(*mapping->allocation, mapping->host, mapping->size);
    if (mapping->struct_block != nullptr) {
      join_struct_block(*mapping, lease.is_zeroed);
      continue;
    }
    const bool may_be_kept = mapping->twin == nullptr &&
                             (mappings.size() <= most_kept_pieces || mapping->size >= smallest_kept_piece);
    if (Allocation* kept = may_be_kept
                               ? residency_.lend(*mapping->allocation, {mapping->host, mapping->end()}, lease)
                               : nullptr) {
      mapping->take(*kept);
    } else {
      requests.push_back({mapping->size, mapping->host});
      bytes += mapping->size;
    }
  }
  if (!requests.empty() && !device_.allocate(requests, lease.is_zeroed, site)) {
    for (Mapping* mapping : mappings) remove(*mapping);
    device_.wait(queue_sync);  // The device may have another reason to give.
    throw Fault(Kind::out_of_memory, site.where,
                "the device has no room for the {} bytes of '{}', with {} free; map less at a time", bytes,
                site.name, device_.properties().free_memory);
  }
  for (auto request = requests.begin(); Mapping* mapping : mappings) {
    if (mapping->block == nullptr) mapping->take(*request++->block);
  }
  if (memory_.monitor == nullptr) return;
  for (const Mapping* mapping : mappings) memory_.monitor->mapped(*mapping);
}

void DataManager::remove(Mapping& mapping) {
  if (memory_.monitor != nullptr && mapping.block != nullptr) memory_.monitor->unmapped(mapping);
  if (mapping.is_remembered) known_rows_.clear();
  if (mapping.block != nullptr && !mapping.is_borrowed) {
    departed_.push_back({mapping.host, mapping.device, mapping.size, mapping.allocation});
    mapping.struct_block != nullptr ? leave_struct_block(mapping) : residency_.release(*mapping.block);
  }
  if (mapping.twin != nullptr) memory_.release(*mapping.twin);
  memory_.drop(*mapping.allocation);
  present_.erase(mapping);
}

void DataManager::forget_departed() {
  departed_.clear();
  for (RowPack& pack : resting_) pack.has_just_left = false;
}

void DataManager::finish(Queue queue) {
  if (queue == queue_sync) device_.wait(queue_sync);
}

}  // namespace accsh::runtime
