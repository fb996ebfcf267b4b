// Which bytes a datatype covers: the bounds for the checks, and each run for staging and for `--check`.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "stdlib/mpi/native.hpp"

namespace accsh::stdlib::mpi {

/// Holds any product of a count and an extent.
__extension__ using Wide = __int128;

/// The least range of offsets that holds all that it has been given.
struct Span {
  Wide low = 0, high = 0;

  [[nodiscard]] bool is_empty() const { return low == high; }
  void cover(Span other);

  /// With `count` copies of it in all, each `stride` after the last.
  [[nodiscard]] Span repeated(Wide count, Wide stride) const;
  [[nodiscard]] Span shifted(Wide offset) const { return {low + offset, high + offset}; }
};

struct Layout;
using Type = std::shared_ptr<const Layout>;

/// `repeats` rows, `stride` bytes apart, each of `length` elements.
struct Part {
  Type type;
  Wide offset = 0;
  int length = 1;
  int repeats = 1;
  Wide stride = 0;

  [[nodiscard]] Span span() const;
};

struct Layout {
  Object native;
  std::int64_t size = 0;    ///< The bytes of data in an element.
  std::int64_t extent = 0;  ///< From one element to the next.
  Span span;                ///< Its true bounds.
  std::vector<Part> parts;  ///< In the order in which they travel.
  int depth = 0;
  bool is_one_run = true;  ///< Its data fills `span`, in order.

  /// Its parts are placed by address, so they may be different variables.
  bool is_placed_by_address = false;
};

/// All but `native` and `extent`. Nothing if it is larger than any object, or nested beyond reason.
std::optional<Layout> lay_out(std::vector<Part> parts);

using VisitRun = std::function<void(std::int64_t offset, std::int64_t bytes)>;

/// The data of `count` elements from `offset` on, in the order in which it travels.
void for_each_run(const Layout& layout, std::int64_t offset, std::int64_t count, const VisitRun& visit);

}  // namespace accsh::stdlib::mpi
