// Large blocks that cost memory only where they are written, whatever allocator the process has.
#pragma once

#include <cstddef>

namespace accsh::runtime {

class Zeroes {
 public:
  /// Throws `std::bad_alloc`.
  explicit Zeroes(std::size_t bytes);
  ~Zeroes();
  Zeroes(const Zeroes&) = delete;
  Zeroes& operator=(const Zeroes&) = delete;

  template <typename T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(start_);
  }

 private:
  void* start_;
  std::size_t bytes_;
};

}  // namespace accsh::runtime
