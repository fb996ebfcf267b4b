// The memory that an emulated kernel may touch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace accsh::simt {

struct Range {
  std::uint64_t start = 0;
  std::uint64_t bytes = 0;

  [[nodiscard]] bool holds(std::uint64_t address, std::uint64_t count) const {
    return address - start < bytes && count <= bytes - (address - start);
  }
};

/// What new memory is filled with, so that code which counts on zero fails.
constexpr int garbage = 0xCD;

/// Reserves pages that take no memory until they are touched. Null if there is no room.
void* map_pages(std::size_t bytes);

class DeviceMemory {
 public:
  static constexpr std::uint64_t capacity = 8ULL << 30;

  /// Gives 0 if there is no room.
  std::uint64_t allocate(std::uint64_t bytes);
  /// Gives false unless `address` came from `allocate`.
  bool free(std::uint64_t address);

  [[nodiscard]] bool holds(std::uint64_t address, std::uint64_t bytes);
  [[nodiscard]] std::uint64_t available() const { return capacity - used_; }

 private:
  std::map<std::uint64_t, std::uint64_t> sizes_;
  Range last_found_;
  std::uint64_t used_ = 0;
};

}  // namespace accsh::simt
