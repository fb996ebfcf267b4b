// A table of 64-bit numbers that takes 0 to 2 bytes for each where neighbours are alike, as the marks and the
// times of access of an array's elements are.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace accsh::check {

class PackedTable {
 public:
  /// Makes it `cells` times `value`, which takes no memory.
  void reset(std::uint64_t cells, std::uint64_t value);

  [[nodiscard, gnu::always_inline]] std::uint64_t get(std::uint64_t cell) const {
    return pages_.empty() ? uniform_ : pages_[cell / page_cells].get(cell % page_cells);
  }
  [[gnu::always_inline]] void set(std::uint64_t cell, std::uint64_t value) {
    if (pages_.empty()) return fill(cell, 1, value);
    pages_[cell / page_cells].set(cell % page_cells, value);
  }
  void fill(std::uint64_t first, std::uint64_t count, std::uint64_t value);

  /// The first cell after `first` that has another value, or else `end`.
  [[nodiscard]] std::uint64_t run_end(std::uint64_t first, std::uint64_t end) const;

  /// Makes each cell `times` cells of its value.
  void repeat_each(std::uint64_t times);

 private:
  static constexpr std::uint64_t page_cells = 1024;

  /// A cell's code is the number of one of the page's bases, and above that what is to be added to it. When a
  /// value is near to no base and all are in use, the codes get wider, so that each base reaches further.
  ///
  ///     bytes of a code   0   1   2      4      8
  ///     bases             1   8   8      8      none
  ///     reach of each     1   1   2^13   2^29   the code is the value
  class Page {
   public:
    void reset(std::size_t cells, std::uint64_t value);
    [[nodiscard]] std::size_t cells() const { return cells_; }
    [[nodiscard]] bool is_uniform() const { return width_ == 0; }

    [[nodiscard, gnu::always_inline]] std::uint64_t get(std::size_t cell) const {
      if (width_ == 0) return bases_[0];
      if (width_ == 2) return value_of(code<std::uint16_t>(cell));
      if (width_ == 1) return value_of(code<std::uint8_t>(cell));
      return width_ == 4 ? value_of(code<std::uint32_t>(cell)) : code<std::uint64_t>(cell);
    }

    [[gnu::always_inline]] void set(std::size_t cell, std::uint64_t value) {
      if (value - bases_[recent_] >= reach_) choose_base(value);
      if (width_ == 2) return put<std::uint16_t>(cell, value);
      if (width_ == 1) {
        put<std::uint8_t>(cell, value);
        if (uses_[recent_] == page_cells) reset(cells_, value);
      } else if (width_ != 0) {
        width_ == 4 ? put<std::uint32_t>(cell, value) : set_code(cell, value);
      }
    }

   private:
    static constexpr std::size_t base_count = 8;

    template <typename Code>
    [[nodiscard]] Code code(std::size_t cell) const {
      Code held = 0;
      std::memcpy(&held, codes_.data() + cell * sizeof held, sizeof held);
      return held;
    }
    template <typename Code>
    void set_code(std::size_t cell, Code held) {
      std::memcpy(codes_.data() + cell * sizeof held, &held, sizeof held);
    }
    [[nodiscard]] std::uint64_t value_of(std::uint32_t held) const {
      return bases_[held % base_count] + held / base_count;
    }
    template <typename Code>
    [[gnu::always_inline]] void put(std::size_t cell, std::uint64_t value) {
      const std::size_t base = recent_;
      if (const std::size_t old = code<Code>(cell) % base_count; old != base) {
        --uses_[old];
        ++uses_[base];
      }
      set_code(cell, static_cast<Code>((value - bases_[base]) * base_count + base));
    }

    void choose_base(std::uint64_t value);
    void widen();

    std::vector<std::byte> codes_;
    std::uint64_t reach_ = 1;
    std::uint16_t cells_ = 0;
    std::uint8_t width_ = 0;
    std::uint8_t recent_ = 0;                        ///< The base of the value that was last set.
    std::array<std::uint16_t, base_count> uses_{};   ///< A base that no cell uses is free.
    std::array<std::uint64_t, base_count> bases_{};  ///< Multiples of the reach.
  };

  std::vector<Page> pages_;  ///< Empty while every cell is `uniform_`.
  std::uint64_t uniform_ = 0;
  std::uint64_t cells_ = 0;
};

}  // namespace accsh::check
