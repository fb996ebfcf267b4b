// The test that lets a `kernels` loop over plain pointers run in parallel: that its arrays do not overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/memory.hpp"

namespace accsh::runtime {

/// The bytes from `low` up to `high` behind a pointer, or behind each of the row pointers that it points to.
struct Footprint {
  Pointer pointer = null_pointer;
  std::int64_t rows = -1;  ///< Negative if there are no row pointers.
  std::int64_t low = 0, high = 0;
  bool is_written = false;
};

class OverlapTests {
 public:
  /// Whether nothing that is written overlaps another row or array. False if a table cannot be read.
  [[nodiscard]] bool are_apart(const Memory& memory, std::span<const Footprint> footprints);

 private:
  /// Tests on rows that passed, each as its footprints and row pointers: comparing is quicker than sorting.
  std::vector<std::vector<std::uint64_t>> passed_;
};

}  // namespace accsh::runtime
