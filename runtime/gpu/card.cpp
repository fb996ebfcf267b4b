#include "runtime/gpu/card.hpp"

#include "runtime/gpu_abi.hpp"
#include "support/diagnostic.hpp"

namespace accsh::runtime::gpu {

Card::Card(const CudaDriver& table, int ordinal) : driver(table) {
  cuda::Result result = driver.device(&device_, ordinal);
  if (result == cuda::success) result = driver.retain_context(&context_, device_);
  if (result != cuda::success) {
    throw Fault(Kind::no_device, {}, "GPU {} cannot be used: {}; --device cpu needs none", ordinal,
                cuda_error_text(driver, result));
  }
}

Card::~Card() { driver.release_context(device_); }

void Card::require_usable(int ordinal) const {
  constexpr std::size_t least_free = 64UL << 20;
  if (const int own = architecture(); own < oldest_architecture) {
    throw Fault(Kind::no_device, {}, "GPU {} has compute capability {}.{}, and accsh needs {}.{}", ordinal,
                own / 10, own % 10, oldest_architecture / 10, oldest_architecture % 10);
  }
  const Current current(*this);
  std::size_t free = 0, total = 0;
  check(driver.memory_info(&free, &total), "describe its memory");
  if (free < least_free)
    throw Fault(Kind::no_device, {}, "GPU {} has only {} MiB of memory free", ordinal, free >> 20);
}

int Card::attribute(int which) const {
  int value = 0;
  check(driver.device_attribute(&value, which, device_), "describe itself");
  return value;
}

void Card::fail(cuda::Result result, std::string_view action) const {
  ++failures_;
  throw Fault(result == cuda::out_of_memory ? Kind::out_of_memory : Kind::device, where,
              "the GPU could not {}: {}", action, cuda_error_text(driver, result));
}

}  // namespace accsh::runtime::gpu
