#include "analysis/locality.hpp"

#include <algorithm>

namespace accsh::analysis {

Stride stride_of(const NestAccess& access, const Variable* counter) {
  const Address& address = access.address;
  const auto hides_counter = [&](const Expr& atom) {
    return !is_read_of(atom, counter) && mentions(atom, counter);
  };
  if (mentions(address.base, counter) || address.offset.any_atom(hides_counter)) return Stride::strided;
  const auto stride = address.offset.coefficient(counter).as_constant();
  if (stride == 0) return Stride::uniform;
  const std::int64_t near = 2 * access.size.value_or(0);
  return stride && *stride >= -near && *stride <= near ? Stride::unit : Stride::strided;
}

int memory_cost(const std::vector<NestAccess>& accesses, const Variable* counter) {
  int cost = 0;
  for (const NestAccess& access : accesses) {
    const Stride stride = stride_of(access, counter);
    // A scattered load may still find its neighbours in the cache; a scattered store fills no sector.
    cost += stride == Stride::uniform ? 1 : stride == Stride::unit ? 2 : access.is_write ? 24 : 16;
  }
  return cost;
}

Locality compare_locality(ir::For& outer, const ir::For& inner) {
  Nest nest(outer, Nest::Trust::guesses);
  std::vector<NestAccess> accesses = nest.accesses();
  std::erase_if(accesses, [&](const NestAccess& access) {
    return stride_of(access, inner.counter) == Stride::uniform;
  });
  return {memory_cost(accesses, outer.counter), memory_cost(accesses, inner.counter),
          std::ranges::any_of(accesses, [&](const NestAccess& access) {
            return stride_of(access, outer.counter) == Stride::unit;
          })};
}

}  // namespace accsh::analysis
