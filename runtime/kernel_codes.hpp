// The code of a device's kernels, for each variant that has been launched. A GPU's is made on other threads.
#pragma once

#include <future>
#include <map>
#include <mutex>
#include <semaphore>
#include <utility>

#include "runtime/device.hpp"

namespace accsh::runtime {

class Runtime;

/// What the devices of one engine share.
struct Compilers {
  Compilers();

  std::mutex for_host;
  std::counting_semaphore<> for_gpu;  ///< One for each core.
};

class KernelCodes {
 public:
  struct Entry {
    const KernelVariant* variant = nullptr;
    KernelCode code;  ///< While it is coming, what `KernelProvider::describe` gives.
    std::shared_future<KernelCode> coming;
    bool was_launched = false;

    [[nodiscard]] bool is_ready() const {
      return !coming.valid() || coming.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    }
    const KernelCode& await();
  };

  KernelCodes(Runtime& runtime, Compilers& compilers, Device& device)
      : runtime_(runtime), compilers_(compilers), device_(device) {}

  /// Starts to compile it, unless that has been done. The entry lasts until `clear`.
  Entry& request(const KernelInfo& kernel, const KernelVariant& variant);
  void clear() { entries_.clear(); }

 private:
  Runtime& runtime_;
  Compilers& compilers_;
  Device& device_;
  std::map<std::pair<const KernelInfo*, KernelVariant>, Entry> entries_;
};

}  // namespace accsh::runtime
