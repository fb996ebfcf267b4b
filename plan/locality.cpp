#include "plan/locality.hpp"

#include <algorithm>

namespace accsh::plan {

Walk walk_of(const NestAccess& access, const Variable* counter) {
  const Address& address = access.address;
  if (mentions(address.base, counter) || mentions(address.offset.without(counter).expr(), counter))
    return Walk::scatters;
  const auto stride = address.offset.coefficient(counter).as_constant();
  if (stride == 0) return Walk::stays;
  const std::int64_t near = 2 * access.size.value_or(0);
  return stride && *stride >= -near && *stride <= near ? Walk::steps : Walk::scatters;
}

int cost_of_walk(const std::vector<NestAccess>& accesses, const Variable* counter) {
  int cost = 0;
  for (const NestAccess& access : accesses) {
    const Walk walk = walk_of(access, counter);
    // A scattered load may still find its neighbours in the cache; a scattered store fills no sector.
    cost += walk == Walk::stays ? 1 : walk == Walk::steps ? 2 : access.is_write ? 24 : 16;
  }
  return cost;
}

Walks compare_walks(ir::For& outer, const ir::For& inner) {
  Nest nest(outer);
  std::vector<NestAccess> accesses = nest.accesses();
  std::erase_if(accesses,
                [&](const NestAccess& access) { return walk_of(access, inner.counter) == Walk::stays; });
  return {cost_of_walk(accesses, outer.counter), cost_of_walk(accesses, inner.counter),
          std::ranges::any_of(accesses, [&](const NestAccess& access) {
            return walk_of(access, outer.counter) == Walk::steps;
          })};
}

}  // namespace accsh::plan
