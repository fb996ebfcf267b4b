// The arguments of a launch that is issued later, with their bounds as they were.
#pragma once

#include <span>
#include <vector>

#include "runtime/device.hpp"

namespace accsh::runtime {

class KeptArguments {
 public:
  explicit KeptArguments(std::size_t count) : values(count), bounds_(count) {}
  explicit KeptArguments(const Launch& launch);

  void set_pointer(std::size_t index, Address address, const Bounds& block);
  /// Whether a pointer's block has some of those bytes.
  [[nodiscard]] bool reaches(Address start, std::uint64_t bytes) const;

  std::vector<Value> values;

 private:
  std::vector<Allocation> bounds_;
};

}  // namespace accsh::runtime
