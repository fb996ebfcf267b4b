// Remembers arrays of row pointers that are present with all their rows attached. A compute region that
// names one in a loop then compares the table of pointers, instead of finding and counting every row.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/section.hpp"

namespace accsh::runtime {

class KnownRows {
 public:
  /// Marks each mapping of the layout as `is_remembered`. When one of those goes, or one of its pointers
  /// is attached anew or detached, `clear` must be called.
  void add(const Section& section, const Layout& layout);
  void clear() { arrays_.clear(); }

  [[nodiscard]] bool contains(const Section& section) const;

 private:
  struct Table {
    Allocation* owner;
    Address start;
    std::vector<std::byte> pointers;
  };
  struct Array {
    Address base;
    std::vector<Dimension> dimensions;
    std::vector<Table> tables;
  };

  std::vector<Array> arrays_;
};

}  // namespace accsh::runtime
