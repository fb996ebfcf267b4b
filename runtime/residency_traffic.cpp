// What transfers, launches and the host's accesses do to the copies that are kept.

#include <algorithm>
#include <utility>

#include "runtime/residency.hpp"
#include "runtime/thread.hpp"

namespace accsh::runtime {
namespace {

// A host that touches a few elements gets, and later sends, only their surroundings. Once such accesses have
// cost a share of what moving the whole allocation would, it is given all. Costs are in bytes of transfer.
constexpr std::uint64_t fetched_bytes = 32 << 10, invalidated_bytes = 512;
constexpr std::uint64_t cost_of_access = 1 << 10, cost_of_transfer = 128 << 10;
constexpr std::uint64_t share_of_whole = 8;

AddressRange widened(AddressRange range, std::uint64_t unit) {
  return {range.low / unit * unit, align_up(range.high, unit)};
}

AddressRange host_range_of(const Piece& piece) { return {piece.host, piece.host + piece.size}; }

}  // namespace

// The host.

void Residency::before_access(Allocation& allocation, AddressRange range, bool for_writing) {
  Watched& watch = watched(allocation);
  const bool takes_all = watch.size <= cost_of_transfer || watch.debt > watch.size / share_of_whole;
  watch.debt = takes_all ? 0 : watch.debt + cost_of_access;
  if (takes_all) range = all_addresses;
  const AddressRange used = for_writing && !takes_all ? widened(range, invalidated_bytes) : range;
  for (const auto copy : watch.copies) {
    const std::uint64_t missing = copy->stale.bytes_in(used);
    if (missing != 0) {
      // What is left would not be worth a transfer of its own, and would keep the checks failing.
      const bool is_most = takes_all || 2 * missing >= copy->stale.bytes_in(all_addresses);
      fetch(*copy, is_most ? all_addresses : widened(used, fetched_bytes));
    }
    if (!takes_all && (missing != 0 || (for_writing && copy->working.current.covers(used))))
      watch.debt += cost_of_transfer;
  }
  for_writing ? note_host_write(allocation, used) : adjust_watch(allocation);
}

void Residency::report() {
  if (!std::exchange(has_waited_, false)) return;
  if (launcher_ != nullptr) launcher_->catch_up();
  device_.wait(queue_sync);
}

void Residency::fetch(Copy& copy, AddressRange range) {
  std::vector<Piece> pieces;
  for (const AddressRange part : copy.stale.within(range)) pieces.push_back(copy.piece(copy.holder(), part));
  if (!pieces.empty() && bring_back(pieces, *copy.site)) copy.stale.remove(range);
}

bool Residency::bring_back(std::span<Piece> pieces, const Site& site) {
  if (pieces.empty()) return true;
  pieces.front().was_put_off = has_waited_ = true;
  device_.transfer(Direction::download, pieces, queue_sync, site);
  return device_.settle();
}

bool Residency::bring_back(Convoy& convoy, const Site& site) {
  convoy.pieces.front().was_put_off = has_waited_ = true;
  device_.transfer_all(Direction::download, convoy, queue_sync, site);
  convoy.pieces.front().was_put_off = false;
  return device_.settle();
}

void Residency::tell_of_saving(Direction direction, const Site& site, std::uint64_t bytes) const {
  if (bytes != 0 && listener_ != nullptr) listener_->saved(direction == Direction::upload, site, bytes);
}

/// The host's memory has, or is about to be given, all its bytes in the range.
void Residency::note_host_write(Allocation& owner, AddressRange range) {
  for (const auto copy : watched(owner).copies) {
    copy->stale.remove(range);
    copy->working.current.remove(range);
    copy->backup.current.remove(range);
  }
  adjust_watch(owner);
}

void Residency::adjust_watch(Allocation& owner) {
  bool is_stale = false, is_copied = false;
  for (const auto copy : watched(owner).copies) {
    is_stale |= !copy->stale.empty();
    is_copied |= !copy->working.current.empty() || !copy->backup.current.empty();
  }
  Watches::catch_accesses(owner, is_stale, is_copied);
}

// Transfers.

/// The caller has seen to the host's bytes that the working version holds there.
void Residency::clear(Copy& copy, AddressRange range) {
  for (const AddressRange part : copy.uncleared.within(range)) {
    device_.clear(copy.piece(copy.working, part).device, part.bytes());
    copy.working.current.remove(part);
  }
  copy.uncleared.remove(range);
}

/// Whether the host's side of the piece is as it will stay: no queued copy or message is to write it.
bool Residency::is_at_rest(const Piece& piece) const {
  return piece.owner == nullptr ||
         (!piece.owner->is_watched && !device_.is_writing_host() && is_private(*piece.owner));
}

void Residency::before_transfer(Direction direction, const Piece& piece, Queue queue) {
  const bool is_upload = direction == Direction::upload;
  if (Copy* copy = lent_copy(piece.block)) {
    const AddressRange range = copy->on_host(piece.device, piece.size);
    if (!copy->has_backup && (is_upload || copy->uncleared.overlaps(range))) fetch(*copy, range);
    if (is_upload) {
      copy->uncleared.remove(range);
      copy->working.current.remove(range);
    } else {
      clear(*copy, range);
    }
    adjust_watch(*copy->owner);
  }
  if (Allocation* owner = piece.owner; owner != nullptr && owner->is_watched) {
    owner->watch->watcher != this || is_upload
        ? before_host_access(*owner, piece.host, piece.size, !is_upload)
        : note_host_write(*owner, host_range_of(piece));
  }
  if (small_.has_lent()) small_.before_transfer(direction, piece, queue == queue_sync && is_at_rest(piece));
}

void Residency::transfer(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site) {
  if (pieces.empty()) return;
  for (const Piece& piece : pieces) before_transfer(direction, piece, queue);
  // Later, synchronous work would have to wait for this queue.
  for (Copy* copy : queue == queue_sync ? std::span<Copy*>() : std::span(lent_)) {
    if (!copy->uncleared.empty() && copy->stale.empty()) clear(*copy, copy->range);
  }
  device_.transfer(direction, pieces, queue, site);
}

void Residency::transfer_lazily(Direction direction, std::span<const Piece> pieces, Queue queue,
                                const Site& site) {
  if ((lent_.empty() && !small_.has_lent()) || queue != queue_sync)
    return transfer(direction, pieces, queue, site);
  // The bytes between attached pointers travel best together with them.
  std::vector<const Allocation*> linked;
  for (const Piece& piece : pieces) {
    if (piece.owner == nullptr && (linked.empty() || linked.back() != piece.block) && lent_copy(piece.block))
      linked.push_back(piece.block);
  }
  std::vector<Piece> needed;
  std::uint64_t saved = 0;
  for (const Piece& piece : pieces) {
    Copy* copy = lent_copy(piece.block);
    if (copy == nullptr || piece.owner != copy->owner || !is_private(*copy->owner) ||
        std::ranges::count(linked, piece.block) != 0) {
      if (small_.has_lent() && is_at_rest(piece) && small_.serve(direction, piece, site)) continue;
      before_transfer(direction, piece, queue);
      needed.push_back(piece);
    } else if (direction == Direction::upload) {
      saved += copy_in(*copy, host_range_of(piece), needed);
    } else {
      put_off_copy_out(*copy, host_range_of(piece), site);
      saved += piece.size;
    }
  }
  if (!needed.empty()) device_.transfer(direction, needed, queue, site);
  tell_of_saving(direction, site, saved);
}

/// Gives the bytes that need not move.
std::uint64_t Residency::copy_in(Copy& copy, AddressRange range, std::vector<Piece>& needed) {
  const std::uint64_t saved = copy.working.current.bytes_in(range);
  copy.uncleared.remove(range);
  watched(*copy.owner).debt = 0;
  if (saved == range.bytes()) return saved;
  for (const AddressRange gap : copy.working.current.gaps_in(range)) {
    fetch(copy, gap);
    needed.push_back(copy.piece(copy.working, gap));
  }
  copy.working.current.add(range);
  adjust_watch(*copy.owner);
  return saved;
}

void Residency::put_off_copy_out(Copy& copy, AddressRange range, const Site& site) {
  clear(copy, range);
  const RangeSet changed = copy.working.current.gaps_in(range);
  copy.working.current.add(range);
  if (copy.has_backup) {
    for (const AddressRange gap : copy.working.current.gaps_in(copy.range)) fetch(copy, gap);
    copy.has_backup = false;
    copy.backup.current.clear();
  }
  for (const AddressRange part : changed) copy.stale.add(part);
  copy.site = &site;
  watched(*copy.owner).debt = 0;
  adjust_watch(*copy.owner);
}

// Kernels.

void Residency::before_launch(Thread& thread, const Launch& launch, const std::list<RowPack>& packs) {
  if (!memory_.watches.is_on() || (lent_.empty() && !small_.has_lent() && packs.empty())) return;
  launcher_ = &thread;
  small_.flush();
  footprint_.trace(launch, packs);
  const LaunchFootprint::Blocks &read = footprint_.read(), &written = footprint_.written();
  if (read.is_anywhere || written.is_anywhere) {
    for (Copy* copy : lent_) before_kernel_uses(*copy, launch.kernel.site);
  } else {
    for (const LaunchFootprint::Blocks* blocks : {&written, &read}) {
      for (const Allocation* block : blocks->known) {
        if (Copy* copy = lent_copy(block)) before_kernel_uses(*copy, launch.kernel.site);
      }
    }
  }
  for (const RowPack& pack : packs) {
    const bool may_be_written = written.is_anywhere && (pack.is_written || !pack.request.is_implicit());
    if (pack.kept != nullptr) pack.kept->before_launch(may_be_written || written.has(pack.first_block()));
  }
  for (const Allocation* block : written.known) small_.forget_image(block);
  if (written.is_anywhere) small_.forget_image(nullptr);
}

void Residency::before_kernel_uses(Copy& copy, const Site& site) {
  if (copy.working.current.empty() && copy.uncleared.empty()) return;
  const Allocation* block = copy.working.block;
  const AddressRange bounds = copy.on_host(block->base, block->size);
  const bool is_written = footprint_.written().has(block);
  const bool may_be_written =
      is_written || (footprint_.written().is_anywhere && copy.is_writable_by_pointers);
  if (may_be_written && !copy.owner->is_read_only()) {
    before_kernel_writes(copy, bounds, is_written, site);
  } else {
    for (const AddressRange part : copy.uncleared.within(bounds))
      before_kernel_writes(copy, part, true, site);
  }
  if (!copy.uncleared.overlaps(bounds)) return;

  if (is_written && !footprint_.read().is_anywhere && !footprint_.read().has(block)) {
    for (const auto& [address, bytes] : footprint_.overwritten()) {
      if (Pointer{address, block}.passes_check(bytes, true))
        copy.uncleared.remove(copy.on_host(address, bytes));
    }
  }
  for (const AddressRange part : copy.uncleared.within(bounds))
    device_.clear(copy.piece(copy.working, part).device, part.bytes());
  copy.uncleared.remove(bounds);
}

void Residency::before_kernel_writes(Copy& copy, AddressRange range, bool is_certain, const Site& site) {
  if (!copy.working.current.overlaps(range)) return;
  if (!copy.has_backup && !copy.replaced.covers(range)) {
    const auto is_at_risk = [&](AddressRange part) { return copy.stale.overlaps(part); };
    // What is mapped over and over, and perhaps never written, is copied more quickly on the device.
    if (std::ranges::any_of(copy.replaced.gaps_in(range), is_at_risk) || (!is_certain && copy.was_reused))
      back_up(copy, site);
  }
  // With no backup, the stale bytes that are left are those that the kernel is to replace.
  if (copy.has_backup) {
    copy.working.current.remove(range);
  } else if (!copy.stale.covers(range)) {
    for (const AddressRange gap : copy.stale.gaps_in(range)) copy.working.current.remove(gap);
  }
  adjust_watch(*copy.owner);
}

void Residency::back_up(Copy& copy, const Site& site) {
  if (!give_spare(copy, site)) return fetch(copy, copy.range);
  const AddressRange hull = *copy.working.current.begin() | *std::prev(copy.working.current.end());
  device_.copy(copy.piece(copy.backup, hull).device, copy.piece(copy.working, hull).device, hull.bytes(),
               queue_sync);
  copy.backup.current = copy.working.current;
  copy.has_backup = true;
}

}  // namespace accsh::runtime
