#include "runtime/mirror.hpp"

#include <algorithm>
#include <mutex>

namespace accsh::runtime {

Mirror::~Mirror() {
  for (const auto& [block, copy] : copies_) memory_.release(*copy);
}

Pointer Mirror::to_host(Pointer pointer) {
  const Allocation* block = allocation_of(pointer);
  if (block != nullptr && is_apart() && device_.find(block->base) != nullptr)
    return in_copy(*block, pointer.address);
  keep(block);
  return pointer;
}

Address Mirror::to_host(Address address) {
  const Allocation* block = device_.find(address);
  if (!is_apart()) keep(block);
  if (block == nullptr || !is_apart()) return address;
  const Pointer pointer = in_copy(*block, address);
  if (pointer.is_stray()) memory_.note_stray(pointer);
  return pointer.address;
}

Address Mirror::to_device(Pointer pointer) {
  const std::shared_lock lock(mutex_);
  const auto found = blocks_.find(pointer.bounds);
  return found == blocks_.end() ? pointer.address
                                : found->second->base + (pointer.address - pointer.bounds->base);
}

void Mirror::write_back() {
  for (const auto& [block, copy] : copies_) {
    const Piece piece{copy->base, block->base, block->size, copy, block};
    if (block->writable_size != 0) device_.transfer(Direction::upload, {&piece, 1}, queue_sync, kernel_);
  }
  device_.wait(queue_sync);
}

void Mirror::keep(const Allocation* object) {
  if (!is_trial_ || object == nullptr || !object->is_live) return;
  const std::scoped_lock lock(mutex_);
  if (!kept_.contains(object))
    kept_[object] = {object->base, {object->data(), object->data() + object->extent()}};
}

void Mirror::note_sum_error(double error) {
  double known = sum_error_;
  while (error > known && !sum_error_.compare_exchange_weak(known, error)) continue;
}

Expectation Mirror::end_trial() {
  Expectation results{.sum_error = sum_error_};
  for (const auto& [block, copy] : copies_)
    results.blocks.emplace_back(block, std::vector(copy->data(), copy->data() + copy->size));
  for (auto& [object, kept] : kept_) {
    auto& [base, bytes] = kept;
    // The kernel's own locals have ended.
    if (!object->is_live || object->base != base || object->extent() != bytes.size()) continue;
    if (!object->is_read_only()) std::swap_ranges(bytes.begin(), bytes.end(), object->data());
    results.blocks.emplace_back(object, std::move(bytes));
  }
  return results;
}

Pointer Mirror::in_copy(const Allocation& block, Address address) {
  std::shared_lock lock(mutex_);
  const auto found = copies_.find(&block);
  const Allocation* copy = found != copies_.end() ? found->second : nullptr;
  lock.unlock();
  if (copy == nullptr) copy = &fetch(block);
  return {copy->base + (address - block.base), copy};
}

Allocation& Mirror::fetch(const Allocation& block) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = copies_.find(&block); found != copies_.end()) return *found->second;
  const std::uint64_t skew = block.base % 16;
  Allocation* copy = memory_.allocate(block.size + skew, 16, Origin::device, block.site);
  if (copy == nullptr) {
    throw Fault(Kind::out_of_memory, kernel_.where,
                "the host runs this region in the GPU's place, and has no memory for {} bytes of its data",
                block.size);
  }
  copy->set_bounds(copy->base + skew, block.size);
  copy->writable_size = block.writable_size;
  copy->section_offset = block.section_offset;
  copies_.emplace(&block, copy);
  blocks_.emplace(copy, &block);

  const Piece piece{copy->base, block.base, block.size, copy, &block};
  if (block.size != 0) device_.transfer(Direction::download, {&piece, 1}, queue_sync, kernel_);
  device_.wait(queue_sync);
  return *copy;
}

}  // namespace accsh::runtime
