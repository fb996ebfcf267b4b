// How well neighbouring iterations of a loop use memory, which decides the loop that gets the lanes.
#pragma once

#include "analysis/nest.hpp"

namespace accsh::analysis {

/// How an address moves from one iteration to the next.
enum class Stride : std::uint8_t { uniform, unit, strided };
Stride stride_of(const NestAccess& access, const Variable* counter);

/// Roughly, the memory transactions of a warp whose lanes take neighbouring values of `counter`.
int memory_cost(const std::vector<NestAccess>& accesses, const Variable* counter);

/// The accesses that move with an inner loop, seen from it and from a loop around it.
struct Locality {
  int outer_cost = 0;
  int inner_cost = 0;
  bool steps_with_outer = false;  ///< One of them is contiguous in the outer loop.

  [[nodiscard]] bool favours_outer() const { return outer_cost < inner_cost; }
};
Locality compare_locality(ir::For& outer, const ir::For& inner);

}  // namespace accsh::analysis
