// What a script holds in place of MPI's objects: numbers that are checked at each use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "runtime/value.hpp"

namespace accsh::stdlib::mpi {

using runtime::Address;

/// Its type in C is a pointer, as in Open MPI, but no allocation can have its address.
using Handle = runtime::Pointer;

enum class Sort : std::uint8_t { comm = 1, group, datatype, op, request, handler, info };

/// From the top: the sort, how often the slot has been used before, and the slot. Slot 0 is the sort's null
/// handle, and the predefined ones follow it.
constexpr Address handle_of(Sort sort, std::uint32_t slot = 0, std::uint32_t generation = 0) {
  return Address{static_cast<std::uint8_t>(sort)} << 56 | Address{generation & 0xFFFFFF} << 32 | slot;
}
constexpr Sort sort_of(Address handle) { return static_cast<Sort>(handle >> 56); }

/// The objects of one sort. They never move.
template <typename T, Sort Of>
class Handles {
 public:
  static constexpr Address null = handle_of(Of);

  Address add(T object) {
    if (free_.empty()) {
      slots_.emplace_back();
      free_.push_back(static_cast<std::uint32_t>(slots_.size()));
    }
    const std::uint32_t number = free_.back();
    free_.pop_back();
    Slot& slot = slots_[number - 1];
    slot.object.emplace(std::move(object));
    return slot.handle = handle_of(Of, number, slot.uses++);
  }

  /// Says that the objects so far are the predefined ones.
  void seal() { predefined_ = slots_.size(); }
  [[nodiscard]] bool is_predefined(Address handle) const { return index_of(handle) < predefined_; }

  /// Null unless the handle is that of a live object.
  [[nodiscard]] T* find(Address handle) {
    if (index_of(handle) >= slots_.size()) return nullptr;
    Slot& slot = slots_[index_of(handle)];
    return slot.handle == handle && slot.object ? &*slot.object : nullptr;
  }

  /// For a handle that `find` knows.
  void remove(Address handle) {
    slots_[index_of(handle)].object.reset();
    free_.push_back(static_cast<std::uint32_t>(handle));
  }

 private:
  struct Slot {
    std::optional<T> object;
    Address handle = 0;
    std::uint32_t uses = 0;
  };

  static std::size_t index_of(Address handle) { return static_cast<std::uint32_t>(handle - 1); }

  std::deque<Slot> slots_;
  std::deque<std::uint32_t> free_;
  std::size_t predefined_ = 0;
};

}  // namespace accsh::stdlib::mpi
