// The address space that an engine takes from the system for the script's objects.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/value.hpp"

namespace accsh::runtime {

constexpr std::uint64_t huge_page_size = 2ULL << 20;

/// Whole pages of the engine's memory.
struct Pages {
  Address start = 0;
  std::uint64_t bytes = 0;

  [[nodiscard]] bool holds(Address address) const { return address - start < bytes; }

  /// The system takes their memory. They stay mapped, and read as zeros.
  void give_back() const;
  void prefer_huge() const;
};

/// All that it maps stays mapped for as long as it lives.
class AddressSpace {
 public:
  AddressSpace() = default;
  ~AddressSpace();
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  /// Zero if the system refuses.
  [[nodiscard]] Address map(std::uint64_t bytes, std::uint64_t align);

 private:
  std::vector<Pages> mapped_;
};

}  // namespace accsh::runtime
