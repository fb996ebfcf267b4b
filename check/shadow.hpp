// What the checker knows of the bytes of one allocation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "check/marks.hpp"
#include "check/timeline.hpp"

namespace accsh::check {

/// An access that is remembered: when it was made, and by which probe. Zero stands for none.
struct Stamp {
  Time time : 40 = 0;
  std::uint64_t probe : 24 = 0;
};

/// Bytes are tracked in cells of 8, or of as few as the narrowest access needs. Each table is made when it
/// is first needed, so data that only the host's one thread uses costs at most its marks.
class Shadow {
 public:
  /// A range whose copy is on the other side.
  struct Twin {
    std::uint64_t offset = 0, bytes = 0;
    Shadow* other = nullptr;
    std::uint64_t other_offset = 0;
  };
  struct Run {
    std::uint64_t bytes;
    Mark mark;
  };

  /// The `birth` of what no two iterations share, whenever it was made.
  static constexpr Time never_shared = std::numeric_limits<Time>::max();

  explicit Shadow(const runtime::Allocation& record) : object(record) {}

  /// Forgets all accesses, and gives every byte one mark.
  void reset(Mark mark, Time now);

  /// Gives the tables' memory back too, and parts it from its twins.
  void end();

  /// A device narrows a block after it has been allocated.
  void follow_size() {
    if (size_ != object.size) reset(uniform_, birth);
  }

  /// Makes the range a whole number of cells.
  void fit(std::uint64_t offset, std::uint64_t bytes) {
    if (((offset | bytes) & (cell_bytes() - 1)) != 0) split_cells(offset | bytes);
  }
  [[nodiscard]] std::uint64_t cell_bytes() const { return std::uint64_t{1} << shift_; }
  [[nodiscard]] std::uint64_t cell_at(std::uint64_t offset) const { return offset >> shift_; }

  /// The first in a range, which is not empty, that is not clean.
  [[nodiscard]] Mark mark(std::uint64_t offset, std::uint64_t bytes) const {
    if (marks_.empty()) return uniform_;
    for (std::uint64_t cell = cell_at(offset); cell <= cell_at(offset + bytes - 1); ++cell) {
      if (marks_[cell] != clean) return marks_[cell];
    }
    return clean;
  }

  void set_mark(std::uint64_t offset, std::uint64_t bytes, Mark mark) {
    if (!marks_.empty() && bytes == cell_bytes() && (offset & (bytes - 1)) == 0) {
      marks_[cell_at(offset)] = mark;
    } else if (!marks_.empty() || mark != uniform_) {
      fill_marks(offset, bytes, mark);
    }
  }

  /// Replaces `runs` by the marks of a range, in order.
  void find_runs(std::uint64_t offset, std::uint64_t bytes, std::vector<Run>& runs) const;

  [[nodiscard]] bool has_stamps() const { return !writes.empty() || !reads.empty(); }
  void require(std::vector<Stamp>& table) const {
    if (table.empty()) table.resize(cell_at(size_));
  }

  void add_twin(const Twin& twin);
  void remove_twin(std::uint64_t offset, const Shadow& other);
  [[nodiscard]] bool has_twins() const { return !twins_.empty(); }

  /// Calls `visit(other, offset in it)` for each copy of the whole range.
  template <typename Visit>
  void for_each_twin(std::uint64_t offset, std::uint64_t bytes, const Visit& visit) const {
    auto twin = std::ranges::upper_bound(twins_, offset, {}, &Twin::offset);
    while (twin != twins_.begin()) {
      --twin;
      if (twin->offset + longest_twin_ <= offset) break;
      if (offset + bytes <= twin->offset + twin->bytes)
        visit(*twin->other, twin->other_offset + (offset - twin->offset));
    }
  }

  const runtime::Allocation& object;
  Time birth = 0;
  bool is_carried = false;           ///< See `plan::check_mark::carried`.
  std::vector<Stamp> writes, reads;  ///< Empty, or one for each cell.
  Mark last_mapping = clean;         ///< Its origin is the clause that last put part of this on a device.

 private:
  void split_cells(std::uint64_t bits);
  void fill_marks(std::uint64_t offset, std::uint64_t bytes, Mark mark);

  Mark uniform_ = clean;  ///< Of every byte, while `marks_` is empty.
  std::uint8_t shift_ = 0;
  std::uint64_t size_ = 0;
  std::vector<Mark> marks_;
  std::vector<Twin> twins_;  ///< By offset.
  std::uint64_t longest_twin_ = 0;
};

}  // namespace accsh::check
