#include "runtime/locals.hpp"

#include <algorithm>

#include "runtime/faults.hpp"

namespace accsh::runtime {

Locals::~Locals() {
  release(0);
  drop_spares();
}

void Locals::drop_spares() noexcept {
  for (std::uint8_t index = 0; index <= last_spare; ++index) {
    while (spare_[index] != nullptr) {
      Allocation& object = take_spare(index);
      object.is_live = true;  // As far as the allocator knows, it never ended.
      memory_.release(object);
    }
  }
}

Pointer Locals::replace(Pointer previous, std::uint64_t size, std::uint64_t align, const Site* variable) {
  if (previous.bounds == &no_bounds) return allocate(size, align, variable);
  const auto place = std::find(objects_.rbegin(), objects_.rend(), previous.bounds);
  if (place == objects_.rend()) return allocate(size, align, variable);
  end(*std::exchange(*place, make(size, align, variable)));
  return (*place)->pointer();
}

Allocation* Locals::make_otherwise(std::uint64_t size, std::uint64_t align, const Site* variable) {
  if (size > Memory::largest_object) fail_object_size(variable, size);
  const std::uint8_t index = size_class::for_object(size, align);
  if (index <= last_spare && spare_[index] != nullptr) {
    auto& block = static_cast<LargeBlock&>(take_spare(index));
    memory_.begin_in_block(block, request(size, align, variable), true);
    return &block;
  }
  Allocation* object = memory_.allocate(request(size, align, variable));
  if (object == nullptr) fail_object_size(variable, size);
  return object;
}

/// Only one of a size is kept, so that a deep recursion leaves little behind.
bool Locals::may_keep(const LargeBlock& block) const {
  return block.size_class <= last_spare && spare_[block.size_class] == nullptr && !block.may_be_pinned &&
         memory_.lends_slots(side_);
}

}  // namespace accsh::runtime
