#include "runtime/kernel_codes.hpp"

#include <memory>

#include "runtime/gang_pool.hpp"
#include "runtime/runtime.hpp"
#include "support/native_thread.hpp"

namespace accsh::runtime {

namespace {

/// The cause may have passed, as a lack of memory does.
bool has_failed(const KernelCodes::Entry& entry) {
  if (!entry.coming.valid() || !entry.is_ready()) return false;
  try {
    entry.coming.get();
    return false;
  } catch (...) {
    return true;
  }
}

}  // namespace

Compilers::Compilers() : for_gpu(usable_cores()) {}

const KernelCode& KernelCodes::Entry::await() {
  if (coming.valid()) code = coming.get();
  coming = {};
  return code;
}

KernelCodes::Entry& KernelCodes::request(const KernelInfo& kernel, const KernelVariant& variant) {
  const std::pair key(&kernel, variant);
  const auto known = entries_.find(key);
  if (known != entries_.end() && !has_failed(known->second)) return known->second;
  Entry entry;
  if (variant.processor != Processor::gpu) {
    const std::scoped_lock lock(compilers_.for_host);
    on_large_stack([&] { entry.code = runtime_.kernels->compile(kernel, variant, 0); });
  } else {
    on_large_stack([&] { entry.code = runtime_.kernels->describe(kernel, variant); });
    compilers_.for_gpu.acquire();
    const auto release = [](Compilers* compilers) { compilers->for_gpu.release(); };
    entry.coming = std::async(
        std::launch::async, [this, &kernel, variant, architecture = device_.properties().architecture,
                             core = std::unique_ptr<Compilers, decltype(release)>(&compilers_)]() mutable {
          const auto own_core = std::move(core);
          KernelCode code;
          on_large_stack([&] { code = runtime_.kernels->compile(kernel, variant, architecture); });
          device_.preload(code);
          return code;
        });
  }
  const auto made = entries_.insert_or_assign(key, std::move(entry)).first;
  made->second.variant = &made->first.second;
  return made->second;
}

}  // namespace accsh::runtime
