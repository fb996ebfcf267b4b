// What the checker knows of the bytes of one allocation.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "check/marks.hpp"
#include "check/packed_table.hpp"
#include "check/timeline.hpp"

namespace accsh::check {

/// An access that is remembered: when it was made, and by which probe. Zero stands for none.
struct Stamp {
  Time time : 40 = 0;
  std::uint64_t probe : 24 = 0;
};

/// One remembered read, or write, for each cell.
class Stamps {
 public:
  [[nodiscard, gnu::always_inline]] Stamp operator[](std::uint64_t cell) const {
    return std::bit_cast<Stamp>(table_.get(cell));
  }
  [[gnu::always_inline]] void set(std::uint64_t cell, Stamp stamp) {
    newest_ = stamp.time;
    table_.set(cell, std::bit_cast<std::uint64_t>(stamp));
  }

  /// The time of the latest; 0 if there is none.
  [[nodiscard]] Time newest() const { return newest_; }

 private:
  friend class Shadow;

  PackedTable table_;
  Time newest_ = 0;
};

/// Bytes are tracked in cells of 8, or of as few as the narrowest access needs.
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
  void reset(Mark mark, Time now) { reset(mark, now, object.size); }

  /// For an object that will begin `shift` bytes further on. The bytes that it keeps keep their marks and
  /// their twins, and the others get `mark`. Accesses are forgotten.
  void move_bounds(std::int64_t shift, std::uint64_t size, Mark mark);

  /// Gives the tables' memory back too, and parts it from its twins.
  void end();

  /// A device narrows a block after it has been allocated.
  void follow_size() {
    if (size_ != object.size) reset(static_cast<Mark>(marks_.get(0)), birth);
  }

  /// Makes the range a whole number of cells.
  void fit(std::uint64_t offset, std::uint64_t bytes) {
    if (((offset | bytes) & (cell_bytes() - 1)) != 0) split_cells(offset | bytes);
  }
  [[nodiscard]] bool is_one_cell(std::uint64_t offset, std::uint64_t bytes) const {
    return bytes == cell_bytes() && (offset & (bytes - 1)) == 0;
  }
  [[nodiscard]] std::uint64_t cell_bytes() const { return std::uint64_t{1} << shift_; }
  [[nodiscard]] std::uint64_t cell_at(std::uint64_t offset) const { return offset >> shift_; }

  /// The first in a range, which is not empty, that is not clean.
  [[nodiscard, gnu::always_inline]] Mark mark(std::uint64_t offset, std::uint64_t bytes) const {
    return is_one_cell(offset, bytes) ? static_cast<Mark>(marks_.get(cell_at(offset)))
                                      : first_mark(offset, bytes);
  }

  [[gnu::always_inline]] void set_mark(std::uint64_t offset, std::uint64_t bytes, Mark mark) {
    if (is_one_cell(offset, bytes)) {
      marks_.set(cell_at(offset), mark);
    } else {
      fill_marks(offset, bytes, mark);
    }
  }

  /// Replaces `runs` by the marks of a range, in order.
  void find_runs(std::uint64_t offset, std::uint64_t bytes, std::vector<Run>& runs) const;

  [[nodiscard]] bool has_stamps() const { return writes.newest() != 0 || reads.newest() != 0; }
  void forget_accesses();

  void add_twin(const Twin& twin);
  void remove_twin(std::uint64_t offset, const Shadow& other);
  [[nodiscard]] bool has_twins() const { return !twins_.empty(); }

  [[nodiscard]] Standing standing(std::uint64_t offset) const;

  /// The object itself, unless it is the device's copy of one.
  [[nodiscard]] const runtime::Allocation& original() const;

  /// Calls `visit(other, offset in it)` for each copy of the whole range.
  template <typename Visit>
  void for_each_twin(std::uint64_t offset, std::uint64_t bytes, const Visit& visit) const {
    const bool is_in_last = !twins_.empty() && twins_.back().offset <= offset;
    auto twin = is_in_last ? twins_.end() : std::ranges::upper_bound(twins_, offset, {}, &Twin::offset);
    while (twin != twins_.begin()) {
      --twin;
      if (twin->offset + longest_twin_ <= offset) break;
      if (offset + bytes <= twin->offset + twin->bytes)
        visit(*twin->other, twin->other_offset + (offset - twin->offset));
    }
  }

  const runtime::Allocation& object;
  Time birth = 0;
  bool is_carried = false;    ///< See `plan::check_mark::carried`.
  Mark last_mapping = clean;  ///< Its origin is the clause that last put part of this on a device.
  Stamps writes, reads;

  // What tells a shared scratch array from a dependence:
  Time read_back = 0;       ///< When the newest value was written that its own iteration then read.
  Time first_race = 0;      ///< The first one of the latest loop or team that had any.
  bool is_scratch = false;  ///< In that race, an iteration began anew where another had read back its values.

 private:
  void reset(Mark mark, Time now, std::uint64_t size);
  void split_cells(std::uint64_t bits);
  [[nodiscard]] Mark first_mark(std::uint64_t offset, std::uint64_t bytes) const;
  void fill_marks(std::uint64_t offset, std::uint64_t bytes, Mark mark);

  std::uint8_t shift_ = 0;
  std::uint64_t size_ = 0;
  PackedTable marks_;
  std::vector<Twin> twins_;  ///< By offset.
  std::uint64_t longest_twin_ = 0;
};

}  // namespace accsh::check
