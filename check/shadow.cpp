#include "check/shadow.hpp"

#include <bit>
#include <utility>

namespace accsh::check {
namespace {

constexpr std::uint64_t widest_cell = 8;

template <typename T>
void repeat_each(std::vector<T>& table, int log_times) {
  if (table.empty()) return;
  std::vector<T> wider(table.size() << log_times);
  for (std::size_t cell = 0; cell < wider.size(); ++cell) wider[cell] = table[cell >> log_times];
  table = std::move(wider);
}

}  // namespace

void Shadow::reset(Mark mark, Time now) {
  marks_.clear();
  writes.clear();
  reads.clear();
  uniform_ = mark;
  size_ = object.size;
  shift_ = static_cast<std::uint8_t>(std::countr_zero(size_ | widest_cell));
  birth = now;
  is_carried = false;
}

void Shadow::end() {
  for (const Twin& twin : std::exchange(twins_, {})) twin.other->remove_twin(twin.other_offset, *this);
  marks_ = std::vector<Mark>();
  writes = std::vector<Stamp>();
  reads = std::vector<Stamp>();
  uniform_ = last_mapping = clean;
  longest_twin_ = 0;
}

void Shadow::split_cells(std::uint64_t bits) {
  const int narrower = std::countr_zero(bits);
  repeat_each(marks_, shift_ - narrower);
  repeat_each(writes, shift_ - narrower);
  repeat_each(reads, shift_ - narrower);
  shift_ = static_cast<std::uint8_t>(narrower);
}

void Shadow::fill_marks(std::uint64_t offset, std::uint64_t bytes, Mark mark) {
  if (bytes == size_) {
    marks_.clear();
    uniform_ = mark;
    return;
  }
  fit(offset, bytes);
  if (marks_.empty()) marks_.assign(cell_at(size_), uniform_);
  std::fill_n(marks_.data() + cell_at(offset), cell_at(bytes), mark);
}

void Shadow::find_runs(std::uint64_t offset, std::uint64_t bytes, std::vector<Run>& runs) const {
  runs.clear();
  if (marks_.empty()) return runs.push_back({bytes, uniform_});
  const Mark* const last = marks_.data() + cell_at(offset + bytes - 1) + 1;
  for (const std::uint64_t end = offset + bytes; offset < end;) {
    const Mark* first = marks_.data() + cell_at(offset);
    const Mark* other = std::find_if(first, last, [&](Mark mark) { return mark != *first; });
    const std::uint64_t next = std::min(end, static_cast<std::uint64_t>(other - marks_.data()) << shift_);
    runs.push_back({next - offset, *first});
    offset = next;
  }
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
