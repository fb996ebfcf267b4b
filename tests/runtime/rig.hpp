// A runtime with one thread, and short ways to do what directives do.
#pragma once

#include <optional>
#include <utility>

#include "runtime/offload.hpp"
#include "tests/catch.hpp"
#include "tests/runtime/lazy_gpu.hpp"

namespace accsh::runtime::testing {

/// The diagnostic of the fault that `action` throws; of the kind `internal` if it throws none.
inline Diagnostic fault_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Fault& fault) {
    return fault.diagnostic;
  }
  return {};
}

template <typename T = int>
T* at(Address address) {
  return reinterpret_cast<T*>(address);
}

struct Rig : KernelProvider {
  explicit Rig(DeviceChoice device = DeviceChoice::interp, unsigned threads = 0)
      : runtime({.device = device, .threads = threads, .cuda = &lazy_driver()}) {
    lazy_gpu() = {};
    runtime.kernels = this;
  }

  KernelCode compile(const KernelInfo& /*kernel*/, const KernelVariant& /*variant*/,
                     int /*architecture*/) override {
    return code;
  }

  Pointer bytes(std::uint64_t size) {
    return runtime.memory().allocate(size, 16, Origin::heap, &site)->pointer();
  }

  /// The numbers from 0.
  Pointer numbers(int count) {
    const Pointer array = bytes(count * sizeof(int));
    for (int index = 0; index < count; ++index) at(array.address)[index] = index;
    return array;
  }

  Section section(DataAction action, Pointer base, std::int64_t start, std::int64_t length) const {
    return {.site = &site,
            .action = action,
            .base = base,
            .dimensions = {{start, length, 4}},
            .is_subarray = true};
  }

  DataManager& data() { return offload.unit(thread)->data; }
  void begin(Queue queue = queue_sync) { offload.begin(thread, true, queue); }
  void map(Section named) { data().map(thread, *thread.regions.back(), std::move(named)); }
  void end() { Offload::end(thread); }

  /// What a kernel would see, once all queued work is done.
  Pointer on_device(Pointer host) {
    offload.finish();
    return data().translate(host, host);
  }

  Site site{{1, 1, 1}, "a"};
  KernelCode code;
  Runtime runtime;
  Offload& offload = runtime.offload();
  Thread thread{runtime};
};

}  // namespace accsh::runtime::testing
