#include "check/shadow.hpp"

#include <bit>
#include <utility>

namespace accsh::check {
namespace {

constexpr std::uint64_t widest_cell = 8;

}  // namespace

void Shadow::reset(Mark mark, Time now, std::uint64_t size) {
  size_ = size;
  shift_ = static_cast<std::uint8_t>(std::countr_zero(size_ | widest_cell));
  marks_.reset(cell_at(size_), mark);
  forget_accesses();
  birth = now;
  is_carried = false;
}

void Shadow::move_bounds(std::int64_t shift, std::uint64_t size, Mark mark) {
  const std::int64_t first = std::max<std::int64_t>(shift, 0);
  const std::int64_t end =
      std::min(static_cast<std::int64_t>(size_), shift + static_cast<std::int64_t>(size));
  std::vector<Run> runs;
  if (first < end) find_runs(first, end - first, runs);
  reset(mark, birth, size);
  for (std::uint64_t offset = first - shift; const Run& run : runs) {
    set_mark(offset, run.bytes, run.mark);
    offset += run.bytes;
  }
  if (shift == 0) return;
  for (Twin& twin : twins_) {
    twin.offset -= shift;
    twin.other->remove_twin(twin.other_offset, *this);
    twin.other->add_twin({twin.other_offset, twin.bytes, this, twin.offset});
  }
}

void Shadow::forget_accesses() {
  for (Stamps* stamps : {&writes, &reads}) {
    stamps->table_.reset(cell_at(size_), 0);
    stamps->newest_ = 0;
  }
}

void Shadow::end() {
  for (const Twin& twin : std::exchange(twins_, {})) twin.other->remove_twin(twin.other_offset, *this);
  marks_ = {};
  writes = reads = {};
  size_ = 0;
  last_mapping = clean;
  longest_twin_ = 0;
}

void Shadow::split_cells(std::uint64_t bits) {
  const int narrower = std::countr_zero(bits);
  for (PackedTable* table : {&marks_, &writes.table_, &reads.table_})
    table->repeat_each(cell_bytes() >> narrower);
  shift_ = static_cast<std::uint8_t>(narrower);
}

Mark Shadow::first_mark(std::uint64_t offset, std::uint64_t bytes) const {
  for (std::uint64_t cell = cell_at(offset); cell <= cell_at(offset + bytes - 1); ++cell) {
    if (const std::uint64_t mark = marks_.get(cell); mark != clean) return static_cast<Mark>(mark);
  }
  return clean;
}

void Shadow::fill_marks(std::uint64_t offset, std::uint64_t bytes, Mark mark) {
  // Cells need not be split for a mark that they have.
  const std::uint64_t first = cell_at(offset), end = cell_at(offset + bytes - 1) + 1;
  if (marks_.get(first) == mark && marks_.run_end(first, end) == end) return;
  fit(offset, bytes);
  marks_.fill(cell_at(offset), cell_at(bytes), mark);
}

void Shadow::find_runs(std::uint64_t offset, std::uint64_t bytes, std::vector<Run>& runs) const {
  runs.clear();
  for (const std::uint64_t end = offset + bytes; offset < end;) {
    const std::uint64_t next = std::min(end, marks_.run_end(cell_at(offset), cell_at(end - 1) + 1) << shift_);
    runs.push_back({next - offset, static_cast<Mark>(marks_.get(cell_at(offset)))});
    offset = next;
  }
}

Standing Shadow::standing(std::uint64_t offset) const {
  Standing found{last_mapping};
  for_each_twin(offset, 1, [&](const Shadow&, std::uint64_t) { found.is_present = true; });
  return found;
}

const runtime::Allocation& Shadow::original() const {
  return object.side == runtime::Side::device && has_twins() ? twins_.front().other->object : object;
}

void Shadow::add_twin(const Twin& twin) {
  twins_.insert(std::ranges::upper_bound(twins_, twin.offset, {}, &Twin::offset), twin);
  longest_twin_ = std::max(longest_twin_, twin.bytes);
}

void Shadow::remove_twin(std::uint64_t offset, const Shadow& other) {
  const auto same_offset = std::ranges::equal_range(twins_, offset, {}, &Twin::offset);
  const auto twin = std::ranges::find(same_offset, &other, &Twin::other);
  if (twin != same_offset.end()) twins_.erase(twin);
}

}  // namespace accsh::check
