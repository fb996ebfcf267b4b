// Memory for tokens and tree nodes, which is released all at once and runs no destructors.
#pragma once

#include <bit>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <type_traits>

namespace accsh::grammar {

class Arena {
 public:
  template <typename T>
  T* make(const T& value) {
    return std::construct_at(allocate<T>(1), value);
  }

  /// Lengthens a list that only this function has built: its room is its size, rounded up to a power of two.
  template <typename T>
  void append(std::span<const T>& list, const std::type_identity_t<T>& item) {
    const std::size_t size = list.size();
    T* items = const_cast<T*>(list.data());
    if (size == 0 || std::has_single_bit(size)) {
      items = allocate<T>(size == 0 ? 1 : 2 * size);
      std::uninitialized_copy(list.begin(), list.end(), items);
    }
    std::construct_at(items + size, item);
    list = {items, size + 1};
  }

  std::string_view keep(std::string_view text) {
    char* copy = allocate<char>(text.size() + 1);
    text.copy(copy, text.size());
    return {copy, text.size()};
  }

  /// Hands the memory to a new owner; the arena is of no use afterwards.
  std::unique_ptr<std::pmr::memory_resource> release() { return std::move(memory_); }

 private:
  template <typename T>
  T* allocate(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    return std::pmr::polymorphic_allocator<T>(memory_.get()).allocate(count);
  }

  std::unique_ptr<std::pmr::memory_resource> memory_ =
      std::make_unique<std::pmr::monotonic_buffer_resource>();
};

}  // namespace accsh::grammar
