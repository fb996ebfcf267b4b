#include "check/packed_table.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace accsh::check {

void PackedTable::Page::reset(std::size_t cells, std::uint64_t value) {
  // A short page mostly belongs to a local variable, which will soon need its codes again.
  if (cells == page_cells) codes_ = std::vector<std::byte>();
  cells_ = static_cast<std::uint16_t>(cells);
  reach_ = 1;
  width_ = recent_ = 0;
  uses_ = {cells_};
  bases_ = {value};
}

[[gnu::noinline]] void PackedTable::Page::choose_base(std::uint64_t value) {
  if (width_ == 0) widen();
  for (; width_ != sizeof value; widen()) {
    const std::uint64_t wanted = value & ~(reach_ - 1);
    std::size_t base = std::ranges::find(bases_, wanted) - bases_.begin();
    if (base == base_count) base = std::ranges::find(uses_, 0) - uses_.begin();
    if (base == base_count) continue;
    bases_[base] = wanted;
    recent_ = static_cast<std::uint8_t>(base);
    return;
  }
}

void PackedTable::Page::widen() {
  if (width_ == 0) {
    width_ = 1;
    return codes_.assign(cells_, {});
  }
  const Page old = std::exchange(*this, {});
  cells_ = old.cells_;
  width_ = static_cast<std::uint8_t>(2 * old.width_);
  codes_.resize(std::size_t{cells_} * width_);
  reach_ = width_ == sizeof reach_ ? std::numeric_limits<std::uint64_t>::max()
                                   : (std::uint64_t{1} << (8 * width_)) / base_count;
  if (width_ != sizeof reach_) bases_[0] = old.get(0) & ~(reach_ - 1);
  uses_[0] = cells_;
  // Each old base lies within the reach of one new one, so this needs no wider codes.
  for (std::size_t cell = 0; cell < cells_; ++cell) set(cell, old.get(cell));
}

void PackedTable::reset(std::uint64_t cells, std::uint64_t value) {
  if (cells < page_cells && pages_.size() == 1) {
    pages_.front().reset(cells, value);
  } else {
    pages_.clear();
  }
  cells_ = cells;
  uniform_ = value;
}

void PackedTable::fill(std::uint64_t first, std::uint64_t count, std::uint64_t value) {
  if (count == cells_) return reset(cells_, value);
  if (pages_.empty()) {
    if (value == uniform_) return;
    pages_.resize((cells_ + page_cells - 1) / page_cells);
    for (std::uint64_t left = cells_; Page& page : pages_)
      page.reset(std::min(std::exchange(left, left - page_cells), page_cells), uniform_);
  }
  for (const std::uint64_t end = first + count; first < end;) {
    Page& page = pages_[first / page_cells];
    if (first % page_cells == 0 && end - first >= page.cells()) {
      page.reset(page.cells(), value);
      first += page.cells();
    } else {
      page.set(first++ % page_cells, value);
    }
  }
}

std::uint64_t PackedTable::run_end(std::uint64_t first, std::uint64_t end) const {
  if (pages_.empty()) return end;
  for (const std::uint64_t value = get(first); first < end && get(first) == value;)
    first += pages_[first / page_cells].is_uniform() ? page_cells - first % page_cells : 1;
  return std::min(first, end);
}

void PackedTable::repeat_each(std::uint64_t times) {
  const PackedTable old = std::exchange(*this, {});
  reset(old.cells_ * times, old.uniform_);
  for (std::uint64_t first = 0, end = 0; first < old.cells_; first = end) {
    end = old.run_end(first, old.cells_);
    fill(first * times, (end - first) * times, old.get(first));
  }
}

}  // namespace accsh::check
