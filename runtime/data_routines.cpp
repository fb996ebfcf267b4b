// The data manager's translation of addresses, and the routines that work on device memory itself.

#include <ranges>

#include "runtime/data_manager.hpp"
#include "runtime/faults.hpp"

namespace accsh::runtime {

Pointer DataManager::translate(Pointer pointer, Pointer hint) {
  if (is_shared_) return pointer;
  const Allocation* allocation = allocation_of(pointer);
  if (allocation == nullptr) {
    const Allocation* block = device_.find(pointer.address);
    return {pointer.address, block != nullptr ? block : &no_bounds};
  }
  if (allocation->side == Side::device) return pointer;
  unpack_if_row(allocation);
  const Mapping* mapping =
      present_.nearest(*allocation, hint.bounds == pointer.bounds ? hint.address : pointer.address);
  return mapping != nullptr ? mapping->on_device(pointer.address) : Pointer{pointer.address, &no_bounds};
}

const std::byte* DataManager::known_bytes(Pointer place, std::uint64_t size) const {
  if (!place.passes_check(size, false)) return nullptr;
  if (is_shared_) return reinterpret_cast<const std::byte*>(place.address);
  const std::span<const std::byte> image = residency_.image_of(allocation_of(place));
  return image.size() == place.bounds->size ? &image[place.address - place.bounds->base] : nullptr;
}

void DataManager::before_launch(Thread& thread, const Launch& launch) {
  residency_.before_launch(thread, launch, packs_);
}

Pointer DataManager::snapshot(const Thread& thread, Region& region, Pointer from, std::uint64_t bytes,
                              const Site& site) {
  checked_range(thread, site, from, bytes, false);
  BlockRequest request{bytes, from.address};
  if (!device_.allocate({&request, 1}, false, site)) {
    device_.wait(queue_sync);  // The device may have another reason to give.
    throw Fault(Kind::out_of_memory, site.where, "the device has no room for a private copy of {} bytes",
                bytes);
  }
  Allocation& block = *region.snapshots.emplace_back(request.block);
  if (is_shared_) {
    if (bytes != 0) device_.copy(block.base, from.address, bytes, region.queue);
  } else if (bytes != 0) {
    const Piece piece{from.address, block.base, bytes, nullptr, &block};
    device_.transfer(Direction::upload, {&piece, 1}, region.queue, site);
  }
  return block.pointer();
}

Pointer DataManager::device_pointer(Pointer host) {
  if (is_shared_) return host;
  unpack_if_row(allocation_of(host));
  const Mapping* mapping = present_.find(host.address, 1);
  if (mapping == nullptr) return null_pointer;
  residency_.disown(mapping->block);
  return {mapping->on_device(host.address).address, &no_bounds};
}

Allocation* DataManager::expose(Address device_address) {
  Allocation* block = device_.find(device_address);
  residency_.disown(block);
  return block;
}

Pointer DataManager::host_pointer(Address device_address) {
  if (is_shared_) return {device_address, memory_.look_up(device_address, Side::host)};
  const Allocation* block = device_.find(device_address);
  if (block == nullptr) return null_pointer;
  if (present_.in_block(*block, device_address) == nullptr && !program_blocks_.contains(block)) unpack();
  const Mapping* mapping = present_.in_block(*block, device_address);
  if (mapping == nullptr) return null_pointer;
  return {mapping->host + (device_address - mapping->device), mapping->allocation};
}

Pointer DataManager::result_pointer(Address device_address) {
  if (const Pointer host = host_pointer(device_address); host.address != 0) return host;
  std::vector<std::span<const Piece>> lists{departed_};
  for (const RowPack& pack : resting_) {
    if (pack.has_just_left) lists.emplace_back(pack.convoy.pieces);
  }
  Pointer fallback = null_pointer;
  for (const Piece& piece : std::views::join(lists)) {
    // That of element 0 may lie before the section.
    const Pointer pointer{piece.host + (device_address - piece.device), piece.owner};
    if (device_address - piece.device <= piece.size) return pointer;
    if (pointer.address == piece.owner->base) fallback = pointer;
  }
  return fallback;
}

Pointer DataManager::use_device(Pointer host, bool if_present, const Site& site) {
  if (is_shared_ || host.address == 0) return host;
  const Pointer translated = translate(host, host);
  if (translated.bounds != &no_bounds) {
    residency_.disown(allocation_of(translated));
    device_.note_pointer(translated);
    return {translated.address, &no_bounds};
  }
  if (if_present) return host;
  throw Fault(Kind::not_present, site.where,
              "'{}' is in 'use_device' but not present on the device; map it first, or add 'if_present'",
              site.name);
}

bool DataManager::is_present(Pointer host, std::uint64_t bytes) {
  if (is_shared_) return true;
  unpack_if_row(allocation_of(host));
  const Mapping* mapping = present_.find(host.address, 1);
  return mapping != nullptr && mapping->contains(host.address, bytes);
}

Pointer DataManager::allocate(std::uint64_t bytes, const Site& site) {
  BlockRequest request{bytes};
  if (bytes == 0 || !device_.allocate({&request, 1}, true, site)) return null_pointer;
  program_blocks_.insert(request.block);
  return is_shared_ ? request.block->pointer() : Pointer{request.block->base, &no_bounds};
}

void DataManager::free(Pointer device_pointer, const Site& site) {
  if (device_pointer.address == 0) return;
  Allocation* block = device_.find(device_pointer.address);
  if (block == nullptr || block->base != device_pointer.address || !program_blocks_.contains(block)) {
    throw Fault(
        Kind::bad_free, site.where,
        "'{}' was given {:#x}, which is no live device allocation; pass what acc_malloc returned, once",
        site.name, device_pointer.address);
  }
  // A mapping cannot outlive its memory.
  while (Mapping* mapping = present_.in_block(*block, block->base))
    unmap_data({mapping->host, &no_bounds}, site);
  program_blocks_.erase(block);
  device_.release(*block);
}

void DataManager::map_data(const Thread& thread, Pointer host, Pointer device_pointer, std::uint64_t bytes,
                           const Site& site) {
  if (bytes == 0) return;
  checked_range(thread, site, host, bytes, false);
  Allocation& block = checked_block(device_pointer, bytes, site);
  if (is_shared_) return;
  if (!program_blocks_.contains(&block)) {
    throw Fault(Kind::device, site.where,
                "'{}' needs device memory from acc_malloc, not that of a data clause", site.name);
  }
  unpack_if_row(allocation_of(host));
  if (const Mapping* mapping = present_.find(host.address, bytes)) {
    throw Fault(Kind::partly_present, site.where, "'{}' was given host memory that is already on the device",
                site.name)
        .note(mapping->site->where, "'{}' was mapped here", mapping->site->name);
  }
  Mapping& mapping = insert(host.address, bytes, *allocation_of(host), site);
  mapping.block = &block;
  mapping.device = device_pointer.address;
  mapping.is_borrowed = true;
  if (memory_.monitor != nullptr) memory_.monitor->mapped(mapping);
}

void DataManager::unmap_data(Pointer host, const Site& site) {
  if (is_shared_) return;
  Mapping* mapping = present_.find(host.address, 1);
  if (mapping == nullptr || mapping->host != host.address || !mapping->is_borrowed) {
    throw Fault(Kind::not_present, site.where, "'{}' was given an address that acc_map_data did not map",
                site.name);
  }
  if (mapping->structured != 0) {
    throw Fault(Kind::device, site.where,
                "'{}' would unmap data that an open data region uses; call it afterwards", site.name);
  }
  remove(*mapping);
}

void DataManager::forget(Allocation& allocation) {
  if (is_shared_) return;
  unwatch(allocation);
  unpack_if_row(&allocation);
  unpack_if_part(allocation.base);
  const Address end = allocation.base + allocation.extent();
  for (Address next = allocation.base; next < end;) {
    Mapping* mapping = present_.find(next, end - next);
    if (mapping == nullptr) break;
    next = mapping->end();
    mapping->dynamic = 0;
    if (mapping->structured == 0) remove(*mapping);
  }
  forget_departed();
}

void DataManager::move_bytes(const Thread& thread, Direction direction, Pointer host, Pointer device_pointer,
                             std::uint64_t bytes, Queue queue, const Site& site) {
  if (bytes == 0) return;
  checked_range(thread, site, host, bytes, direction == Direction::download);
  if (is_shared_) checked_range(thread, site, device_pointer, bytes, direction == Direction::upload);
  const Piece piece{host.address, device_pointer.address, bytes, allocation_of(host),
                    &checked_block(device_pointer, bytes, site)};
  residency_.transfer(direction, {&piece, 1}, queue, site);
  finish(queue);
}

void DataManager::copy_on_device(Pointer to, Pointer from, std::uint64_t bytes, Queue queue,
                                 const Site& site) {
  if (bytes == 0) return;
  checked_block(from, bytes, site);
  if (checked_block(to, bytes, site).writable_size == 0) {
    throw Fault(Kind::read_only, site.where, "'{}' would write to a constant", site.name);
  }
  expose(from.address);
  expose(to.address);
  if (to.address != from.address) device_.copy(to.address, from.address, bytes, queue);
  finish(queue);
}

Allocation& DataManager::checked_block(Pointer device_pointer, std::uint64_t bytes, const Site& site) {
  Allocation* block = device_.find(device_pointer.address);
  if (block == nullptr) {
    throw Fault(
        Kind::not_present, site.where,
        "'{}' was given {:#x}, which is not a device address; get one from acc_malloc or acc_deviceptr",
        site.name, device_pointer.address);
  }
  if (!Pointer{device_pointer.address, block}.allows(bytes, false)) {
    throw Fault(Kind::bounds, site.where,
                "'{}' takes {} bytes from offset {} of a device block that has only {}", site.name, bytes,
                static_cast<std::int64_t>(device_pointer.address - block->base), block->size);
  }
  return *block;
}

}  // namespace accsh::runtime
