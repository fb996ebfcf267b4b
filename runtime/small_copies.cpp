#include "runtime/small_copies.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace accsh::runtime {
namespace {

constexpr std::size_t most_small_copies = 128;

}  // namespace

SmallCopies::Copy* SmallCopies::lent_copy(const Allocation* block) const {
  const auto found = lent_ == 0 ? by_block_.end() : by_block_.find(block);
  return found != by_block_.end() ? found->second : nullptr;
}

Allocation* SmallCopies::lend(AddressRange range, const Site& site) {
  if (lent_ == most_small_copies) return nullptr;
  const auto kept = std::ranges::find_if(copies_, [&](const Copy& copy) {
    return !copy.is_lent && copy.range.low == range.low && copy.range.high == range.high;
  });
  if (kept != copies_.end()) {
    copies_.splice(copies_.begin(), copies_, kept);
    device_.unshelve(*kept->block, kept->start, range.bytes(), site);
  } else {
    if (copies_.size() == most_small_copies)
      drop(std::prev(std::ranges::find(copies_.rbegin(), copies_.rend(), false, &Copy::is_lent).base()));
    BlockRequest request{range.bytes(), range.low};
    if (!device_.allocate({&request, 1}, false, site)) return nullptr;
    by_block_[request.block] = &copies_.emplace_front(Copy{range, request.block, request.block->base});
    copies_.front().image.resize(range.bytes());
    watches_.note_keeping(true);
  }
  ++lent_;
  copies_.front().is_lent = copies_.front().is_writable_by_pointers = true;
  return copies_.front().block;
}

bool SmallCopies::release(Allocation& block) {
  Copy* copy = lent_copy(&block);
  if (copy == nullptr) return false;
  if (std::exchange(copy->unsent_by, nullptr) != nullptr) copy->image.swap(copy->sent);
  device_.shelve(block);
  copy->is_lent = false;
  --lent_;
  return true;
}

bool SmallCopies::serve(Direction direction, const Piece& piece, const Site& site) {
  Copy* copy = lent_copy(piece.block);
  if (copy == nullptr || !copy->is_known()) return false;
  std::byte* place = &copy->image[piece.device - copy->start];
  auto* host = reinterpret_cast<std::byte*>(piece.host);
  if (direction == Direction::download) {
    std::memcpy(host, place, piece.size);
    return true;
  }
  if (std::memcmp(place, host, piece.size) == 0) return true;
  if (std::exchange(copy->unsent_by, &site) == nullptr) copy->sent = copy->image;
  has_unsent_ = true;
  std::memcpy(place, host, piece.size);
  return true;
}

void SmallCopies::before_transfer(Direction direction, const Piece& piece, bool is_synchronous) {
  Copy* copy = lent_copy(piece.block);
  if (copy == nullptr) return;
  flush(*copy);
  if (direction == Direction::download) return;
  const AddressRange offsets{piece.device - copy->start, piece.device - copy->start + piece.size};
  if (!is_synchronous) return copy->known.remove(offsets);
  std::memcpy(&copy->image[offsets.low], reinterpret_cast<const void*>(piece.host), piece.size);
  copy->known.add(offsets);
}

void SmallCopies::flush() {
  if (!std::exchange(has_unsent_, false)) return;
  for (Copy& copy : copies_) flush(copy);
}

void SmallCopies::flush(Copy& copy) {
  const Site* site = std::exchange(copy.unsent_by, nullptr);
  if (site == nullptr || copy.image == copy.sent) return;
  const Piece piece{reinterpret_cast<Address>(copy.image.data()), copy.start, copy.image.size(), nullptr,
                    copy.block};
  device_.transfer(Direction::upload, {&piece, 1}, queue_sync, *site);
}

void SmallCopies::forget_image(const Allocation* block) {
  const auto forget = [&](Copy& copy) {
    flush(copy);
    copy.known.clear();
  };
  if (Copy* copy = lent_copy(block)) forget(*copy);
  if (block != nullptr || lent_ == 0) return;
  for (Copy& copy : copies_) {
    if (copy.is_lent && copy.is_writable_by_pointers) forget(copy);
  }
}

void SmallCopies::set_writable_by_pointers(const Allocation* block, bool is_writable) {
  if (Copy* copy = lent_copy(block)) copy->is_writable_by_pointers = is_writable;
}

std::span<const std::byte> SmallCopies::image_of(const Allocation* block) const {
  const Copy* copy = lent_copy(block);
  return copy != nullptr && copy->is_known() ? std::span(copy->image) : std::span<const std::byte>();
}

void SmallCopies::drop(std::list<Copy>::iterator copy) {
  by_block_.erase(copy->block);
  if (copy->is_lent) {
    flush(*copy);
    --lent_;
  } else {
    device_.unshelve(*copy->block, copy->start, copy->range.bytes(), *copy->block->site);
    device_.release(*copy->block);
  }
  copies_.erase(copy);
  watches_.note_keeping(false);
}

void SmallCopies::disown(const Allocation* block) {
  if (lent_copy(block) != nullptr) drop(std::ranges::find(copies_, block, &Copy::block));
}

bool SmallCopies::drop_idle() {
  const bool had_any = copies_.size() != lent_;
  for (auto next = copies_.begin(); next != copies_.end();) {
    const auto copy = next++;
    if (!copy->is_lent) drop(copy);
  }
  return had_any;
}

void SmallCopies::drop_all() {
  while (!copies_.empty()) drop(copies_.begin());
}

}  // namespace accsh::runtime
