#include "runtime/kept_arguments.hpp"

#include <algorithm>

namespace accsh::runtime {

KeptArguments::KeptArguments(const Launch& launch)
    : values(launch.arguments.begin(), launch.arguments.end()), bounds_(values.size()) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (launch.kernel.arguments[index] == Scalar::ptr)
      set_pointer(index, values[index].pointer.address, *values[index].pointer.bounds);
  }
}

void KeptArguments::set_pointer(std::size_t index, Address address, const Bounds& block) {
  bounds_[index].begin(block.base, block.size, Origin::device, nullptr);
  bounds_[index].writable_size = block.writable_size;
  values[index].pointer = {address, &bounds_[index]};
}

bool KeptArguments::reaches(Address start, std::uint64_t bytes) const {
  return std::ranges::any_of(bounds_, [&](const Bounds& block) {
    return block.base < start + bytes && start < block.base + block.size;
  });
}

}  // namespace accsh::runtime
