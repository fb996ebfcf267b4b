// Lets the host's processor run a kernel in a GPU's place, on copies of the GPU's blocks.
//
// Memory keeps the GPU's addresses. The kernel's code translates each pointer that it loads or stores, and a
// block is fetched when the first pointer into it is met.
#pragma once

#include <atomic>
#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "runtime/comparison.hpp"
#include "runtime/device.hpp"

namespace accsh::runtime {

/// The device must be idle, and nothing else may use it meanwhile. Any thread of the kernel may translate.
class Mirror {
 public:
  Mirror(Memory& memory, Device& device, const Site& kernel)
      : memory_(memory), device_(device), kernel_(kernel) {}
  ~Mirror();
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  /// These leave alone what points into no block of the device, or into no copy of one.
  [[nodiscard]] Pointer to_host(Pointer pointer);
  [[nodiscard]] Address to_host(Address address);
  [[nodiscard]] Address to_device(Pointer pointer);

  void write_back();

  /// Makes this a trial, which leaves no trace. Memory that is not the GPU's is then used in place, and its
  /// bytes are kept from when it is first met.
  void begin_trial() { is_trial_ = true; }
  /// Undoes the trial, and gives each block that it has met with the bytes that it left there.
  Expectation end_trial();
  void note_sum_error(double error);

 private:
  Pointer in_copy(const Allocation& block, Address address);
  Allocation& fetch(const Allocation& block);
  [[nodiscard]] bool is_apart() const { return device_.processor() == Processor::gpu; }
  void keep(const Allocation* object);

  Memory& memory_;
  Device& device_;
  const Site& kernel_;
  bool is_trial_ = false;
  std::atomic<double> sum_error_ = 0;
  std::shared_mutex mutex_;
  std::unordered_map<const Allocation*, std::pair<Address, std::vector<std::byte>>>
      kept_;                                                     ///< With its base.
  std::unordered_map<const Allocation*, Allocation*> copies_;    ///< By block,
  std::unordered_map<const Bounds*, const Allocation*> blocks_;  ///< and the reverse.
};

}  // namespace accsh::runtime
