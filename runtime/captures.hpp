// OpenACC's `capture` on a device that shares the host's memory. The device's copy is kept aside, and trades
// places with the host's for as long as a kernel runs.
#pragma once

#include <cstddef>
#include <list>
#include <vector>

#include "runtime/section.hpp"

namespace accsh::runtime {

struct Region;

class Captures {
 public:
  explicit Captures(Memory& memory) : memory_(memory) {}

  /// Until `close`, the spans have a second copy, unless they have one already.
  void add(const Region& region, const Section& section, const Layout& layout);
  void close(const Region& region, bool copies_out);
  void update(const Layout& layout, bool goes_in);

  /// Before a launch, and again after it.
  void trade_places();

  [[nodiscard]] bool empty() const { return copies_.empty(); }

 private:
  struct Copy {
    const Region* region;
    Allocation* original;
    Address start;
    Allocation* other;
    bool goes_out;

    [[nodiscard]] bool is_usable() const;
  };

  Memory& memory_;
  std::list<Copy> copies_;
};

}  // namespace accsh::runtime
