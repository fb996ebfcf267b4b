// Finds the runs of contiguous bytes that each thread of a vector loop has to itself, where neighbouring
// lanes are far apart: its own struct, or a stretch of its own row.
//
//     for i <vector> { p[i].x += p[i].vx; ... }          a window of one struct, for the whole iteration
//     for i <vector> for j a[i][j] += a[i][j - 1];       one of 17 elements, for each 16 iterations of j
//
// Nothing else may reach the bytes of a window that is written, while it is open.
#pragma once

#include <vector>

#include "analysis/nest.hpp"
#include "plan/code.hpp"

namespace accsh::plan {

constexpr std::int64_t most_staged_bytes = 32 << 10;

struct Window {
  Expr base;
  /// The vector loop, and for a row the loops down to the one that walks it. Their counts are invariant.
  std::vector<NestLevel> levels;
  Affine offset;                   ///< In terms of `levels`, without a constant.
  std::int64_t low = 0, high = 0;  ///< The bytes from there that one iteration of the last level may access.
  std::int64_t chunk = 1;          ///< How many of those iterations it is open for.
  std::int64_t word = 8;           ///< Every access is of whole, aligned words of this size.
  std::int64_t align = 1;          ///< The most that an access needs,
  std::int64_t aligned = 0;        ///< and the place of one that does.
  std::int64_t accessed = 0;       ///< Bytes, over all accesses.
  bool is_read = false, is_written = false;
  bool has_checks = false;

  [[nodiscard]] bool is_row() const { return levels.size() > 1; }
  /// How far it moves with each iteration of a row.
  [[nodiscard]] std::int64_t step() const { return is_row() ? offset.strides.back().constant_term() : 0; }
  [[nodiscard]] std::int64_t size() const { return high - low + std::abs(step()) * (chunk - 1); }
  /// In shared memory: the bytes before it, and from one thread's to the next, which puts them in different
  /// banks.
  [[nodiscard]] std::int64_t lead() const { return (low - aligned) & (align - 1); }
  [[nodiscard]] std::int64_t pitch() const { return ((lead() + size() + align - 1) / align | 1) * align; }
};

/// For each thread.
std::int64_t shared_bytes_of(const std::vector<Window>& windows);

class Windows {
 public:
  /// Those that repay staging, and fit in shared memory for so many threads. With guesses, arrays of
  /// different names are taken to be apart.
  Windows(ir::For& loop, Nest::Trust trust, std::int64_t threads);

  [[nodiscard]] const std::vector<Window>& all() const { return windows_; }

  /// Puts the address that `move` gives in the place of each that lies in a window. `move` is given the
  /// window's index, and the bytes from `low`.
  void redirect(const std::function<Expr(std::size_t, const Expr&)>& move);

 private:
  /// An access as a window of its own, and its place in that.
  struct Part {
    Window window;
    Polynomial place;
  };

  [[nodiscard]] std::optional<Part> part_of(const NestAccess& access) const;
  [[nodiscard]] std::optional<std::size_t> find(const NestAccess& access) const;
  [[nodiscard]] bool is_own_array(const Expr& base) const;
  void add(Window part);
  void choose_chunks(std::int64_t row_bytes);
  [[nodiscard]] bool is_exclusive(const Window& window) const;

  Nest::Trust trust_;
  Nest nest_;
  std::vector<NestAccess> accesses_;
  std::vector<Window> windows_;
};

}  // namespace accsh::plan
