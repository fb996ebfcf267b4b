// Which copies are kept, and their blocks.

#include "runtime/residency.hpp"

#include <algorithm>
#include <utility>

#include "runtime/rank.hpp"

namespace accsh::runtime {
namespace {

constexpr std::size_t most_copies = 4096;
constexpr std::size_t most_copies_of_one = 32;

/// Other programs, and the other ranks of a node, may want the device's memory too. A simulated device's is
/// the host's.
std::uint64_t most_kept_bytes(const Device& device) {
  const std::uint64_t share = device.processor() == Processor::gpu ? 2 : 4;
  return device.properties().memory / share / static_cast<std::uint64_t>(launched_rank().count_on_node);
}

}  // namespace

Residency::Residency(Memory& memory, Device& device, const PresentTable& present, Listener* listener)
    : memory_(memory), device_(device), present_(present), listener_(listener) {
  if (!device.shares_memory()) memory_.watches.add(*this);
}

Residency::~Residency() {
  while (!copies_.empty()) drop(copies_.begin(), true);
  memory_.watches.remove(*this);
}

AddressRange Residency::Copy::on_host(Address device, std::uint64_t bytes) const {
  const Address low = range.low + (device - working.start);
  return AddressRange{low, low + bytes} & range;
}

Piece Residency::Copy::piece(const Version& version, AddressRange part) const {
  return {part.low, version.start + (part.low - range.low), part.bytes(), owner, version.block};
}

/// Whether no message, queued copy or other device may use the allocation without a check.
bool Residency::is_private(const Allocation& owner) const {
  // What a native library owns, its threads or another process may use at any time.
  if (!owner.is_live || owner.is_bundled || (owner.origin == Origin::foreign && owner.site != nullptr))
    return false;
  return owner.holds == 1 || (owner.holds <= most_copies_of_one && owner.holds == present_.count(owner));
}

Residency::Copy* Residency::lent_copy(const Allocation* block) const {
  const auto found = lent_.empty() ? by_block_.end() : by_block_.find(block);
  return found != by_block_.end() ? found->second : nullptr;
}

Allocation* Residency::lend(Allocation& owner, AddressRange range, const Lease& lease) {
  const auto& [site, is_zeroed, is_synchronous, is_replaced] = lease;
  if (!is_synchronous || !memory_.watches.is_on()) return nullptr;
  distrust_after_failure();
  if (owner.extent() <= largest_unwatched) return is_zeroed ? nullptr : small_.lend(range, site);
  if (!is_private(owner)) return nullptr;
  if (owner.is_watched && owner.watch->watcher != this) runtime::unwatch(owner);
  Copy* copy = find_or_make(owner, range, site);
  if (copy == nullptr) return nullptr;
  copy->is_lent = copy->is_writable_by_pointers = true;
  lent_.push_back(copy);

  // The mapping needs none of the bytes that are kept, so they need not be copied to be backed up.
  if (is_zeroed && !is_replaced && copy->stale.covers(range) && give_spare(*copy, site)) {
    std::swap(copy->working, copy->backup);
    copy->has_backup = true;
  }
  if (is_zeroed) copy->uncleared.add(range);
  const Piece place = copy->piece(copy->working, range);
  device_.unshelve(*copy->working.block, place.device, place.size, site);
  return copy->working.block;
}

Allocation* Residency::lend_table(AddressRange range, const Lease& lease) {
  constexpr std::uint64_t largest_image = 1 << 20;
  if (!lease.is_synchronous || !memory_.watches.is_on() || range.bytes() > largest_image) return nullptr;
  distrust_after_failure();
  return small_.lend(range, lease.site);
}

/// Stale bytes have no other source.
void Residency::distrust_after_failure() {
  if (std::exchange(failures_seen_, device_.failures()) == device_.failures()) return;
  small_.drop_all();
  for (Copy& copy : copies_) {
    copy.working.current = copy.has_backup ? RangeSet() : copy.stale;
    copy.backup.current = copy.has_backup ? copy.stale : RangeSet();
  }
}

Residency::Copy* Residency::find_or_make(Allocation& owner, AddressRange range, const Site& site) {
  AddressRange hull = range;
  std::vector<Copies::iterator> in_the_way;
  for (const auto copy :
       owner.is_watched ? std::span(watched(owner).copies) : std::span<Copies::iterator>()) {
    if ((copy->range & range).is_empty()) continue;
    if (copy->is_lent) return nullptr;
    if (copy->range.contains(range)) {
      copies_.splice(copies_.end(), copies_, copy);
      copy->was_reused = true;
      return &*copy;
    }
    hull = hull | copy->range;
    in_the_way.push_back(copy);
  }
  if (in_the_way.empty() && owner.is_watched && watched(owner).copies.size() == most_copies_of_one) {
    const auto idle = std::ranges::find_if(watched(owner).copies, [](auto copy) { return !copy->is_lent; });
    if (idle == watched(owner).copies.end()) return nullptr;
    in_the_way.push_back(*idle);
  }
  for (const auto copy : in_the_way) drop(copy);

  // Sections that differ a little then share one copy. A window that slides along an array gets no wider.
  if (hull.bytes() <= 2 * range.bytes()) range = hull;
  stay_within_limits(range.bytes());
  Version version;
  if (!give_block(version, range, site)) return nullptr;
  Copy& copy = copies_.emplace_back(Copy{.owner = &owner, .range = range, .working = std::move(version)});
  by_block_[copy.working.block] = &copy;
  if (!owner.is_watched) memory_.watches.begin(owner, watched_[&owner], *this);
  watched(owner).copies.push_back(std::prev(copies_.end()));
  return &copy;
}

/// It may drop any copy that is not lent, and any backup.
bool Residency::give_block(Version& version, AddressRange range, const Site& site) {
  BlockRequest request{range.bytes(), range.low};
  if (!device_.allocate({&request, 1}, false, site)) return false;
  version = {request.block, request.block->base};
  device_.shelve(*request.block);
  kept_bytes_ += range.bytes();
  return true;
}

/// For a copy that is lent and has no backup.
bool Residency::give_spare(Copy& copy, const Site& site) {
  if (copy.backup.block == nullptr && give_block(copy.backup, copy.range, site))
    by_block_[copy.backup.block] = &copy;
  return copy.backup.block != nullptr;
}

void Residency::free_block(Version& version, AddressRange range) {
  if (version.block == nullptr) return;
  by_block_.erase(version.block);
  device_.unshelve(*version.block, version.start, range.bytes(), *version.block->site);
  device_.release(*version.block);
  kept_bytes_ -= range.bytes();
  version = {};
}

void Residency::stay_within_limits(std::uint64_t new_bytes) {
  const std::uint64_t most_bytes = most_kept_bytes(device_);
  for (auto next = copies_.begin();
       next != copies_.end() && (kept_bytes_ + new_bytes > most_bytes || copies_.size() >= most_copies);) {
    const auto oldest = next++;
    if (!oldest->is_lent) drop(oldest);
  }
}

void Residency::release(Allocation& block) {
  Copy* copy = lent_copy(&block);
  if (copy == nullptr) {
    if (!small_.release(block)) device_.release(block);
    return;
  }
  device_.shelve(block);
  copy->is_lent = false;
  lent_.erase(std::prev(std::find(lent_.rbegin(), lent_.rend(), copy).base()));
  copy->uncleared.clear();
  copy->replaced.clear();
  if (std::exchange(copy->has_backup, false)) {
    std::swap(copy->working, copy->backup);
    copy->backup.current.clear();
    adjust_watch(*copy->owner);
  }
}

/// A mapping that has the block keeps it.
void Residency::drop(Copies::iterator copy, bool is_ending) {
  Allocation& owner = *copy->owner;
  if (!is_ending) fetch(*copy, copy->range);
  free_block(copy->backup, copy->range);
  if (copy->is_lent) {
    clear(*copy, copy->range);
    by_block_.erase(copy->working.block);
    kept_bytes_ -= copy->range.bytes();
    std::erase(lent_, &*copy);
  } else {
    free_block(copy->working, copy->range);
  }
  std::erase(watched(owner).copies, copy);
  copies_.erase(copy);
  if (!watched(owner).copies.empty()) return adjust_watch(owner);
  memory_.watches.end(owner);
  watched_.erase(&owner);
}

void Residency::disown(const Allocation* block) {
  const Copy* copy = lent_copy(block);
  if (copy == nullptr) return small_.disown(block);
  drop(*std::ranges::find_if(watched(*copy->owner).copies, [&](auto each) { return &*each == copy; }));
}

void Residency::promise_copy_out(const Allocation* block, AddressRange range) {
  if (Copy* copy = lent_copy(block)) copy->replaced.add(range);
}

void Residency::forget_promises(const Allocation* block) {
  if (Copy* copy = lent_copy(block)) copy->replaced.clear();
}

void Residency::set_writable_by_pointers(const Allocation* block, bool is_writable) {
  if (Copy* copy = lent_copy(block)) copy->is_writable_by_pointers = is_writable;
  small_.set_writable_by_pointers(block, is_writable);
}

void Residency::unwatch(Allocation& allocation, bool is_ending) {
  while (allocation.is_watched) drop(watched(allocation).copies.back(), is_ending);
}

void Residency::unwatch_all(bool only_shared) {
  if (!only_shared) small_.drop_all();
  for (auto next = copies_.begin(); next != copies_.end();) {
    const auto copy = next++;
    if (!only_shared || copy->owner->is_seen_by_host_program()) drop(copy);
  }
}

bool Residency::make_room() {
  const std::uint64_t before = kept_bytes_;
  for (auto next = copies_.begin(); next != copies_.end();) {
    const auto copy = next++;
    if (!copy->is_lent) {
      drop(copy);
      continue;
    }
    if (copy->has_backup) fetch(*copy, copy->range);
    copy->has_backup = false;
    free_block(copy->backup, copy->range);
    adjust_watch(*copy->owner);
  }
  return small_.drop_idle() || kept_bytes_ != before;
}

}  // namespace accsh::runtime
