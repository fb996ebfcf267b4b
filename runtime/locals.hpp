// A thread's local variables that are in memory. Each is an ordinary allocation, and none is on the native
// stack.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/memory.hpp"

namespace accsh::runtime {

class Locals {
 public:
  Locals(Memory& memory, Side side) : memory_(memory), side_(side) {}
  ~Locals();
  Locals(const Locals&) = delete;
  Locals& operator=(const Locals&) = delete;

  [[nodiscard]] std::size_t mark() const { return objects_.size(); }

  /// `variable` is for messages: see `Runtime::site`. Without one the object is the runtime's, and zeroed;
  /// else it is as `Memory::must_clear` says. A size that is negative as an i64, or more than there is, is a
  /// fault at `variable`.
  Pointer allocate(std::uint64_t size, std::uint64_t align, const Site* variable) {
    return objects_.emplace_back(make(size, align, variable))->pointer();
  }

  /// As `allocate`, for an array of run-time size whose `Declare` may have run before: the new object takes
  /// the place of `previous`, unless that is `null_pointer`.
  Pointer replace(Pointer previous, std::uint64_t size, std::uint64_t align, const Site* variable);

  /// Ends every object made since `mark()` gave this number.
  void release(std::size_t mark) noexcept {
    while (objects_.size() > mark) {
      end(*objects_.back());
      objects_.pop_back();
    }
  }

  /// Gives the allocator back the ended objects that were kept for reuse.
  void drop_spares() noexcept;

 private:
  /// Ended objects are kept up to the size that a native stack could hold.
  static constexpr std::uint64_t largest_spare = 8ULL << 20;
  static constexpr std::uint8_t last_spare = size_class::for_object(largest_spare, 16);

  Allocation* make(std::uint64_t size, std::uint64_t align, const Site* variable) {
    const std::uint8_t index = size_class::for_object(size, align);
    if (size > largest_spare || index > size_class::last_small || spare_[index] == nullptr) [[unlikely]]
      return make_otherwise(size, align, variable);
    Allocation& object = take_spare(index);
    memory_.begin_in_slot(object, index, request(size, align, variable));
    return &object;
  }

  void end(Allocation& object) noexcept {
    if (object.holds != 0 || object.has_strays || object.is_watched ||
        (object.size_class > size_class::last_small && !may_keep(static_cast<LargeBlock&>(object))))
        [[unlikely]] {
      memory_.release(object);
      return;
    }
    object.size = object.writable_size = 0;
    object.is_live = false;
    object.next_spare = std::exchange(spare_[object.size_class], &object);
  }

  [[nodiscard]] Memory::Request request(std::uint64_t size, std::uint64_t align, const Site* variable) const {
    return {size, align, Origin::local, variable, side_, variable == nullptr};
  }
  Allocation& take_spare(std::uint8_t index) {
    return *std::exchange(spare_[index], spare_[index]->next_spare);
  }
  Allocation* make_otherwise(std::uint64_t size, std::uint64_t align, const Site* variable);
  [[nodiscard]] bool may_keep(const LargeBlock& block) const;

  Memory& memory_;
  Side side_;
  std::vector<Allocation*> objects_;
  std::array<Allocation*, last_spare + 1> spare_{};  ///< Ended objects, in a list for each class.
};

}  // namespace accsh::runtime
