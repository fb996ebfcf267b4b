// What the ferry's kernel does, for a stand-in driver, which cannot run PTX.
#pragma once

#include <cstring>
#include <span>

#include "runtime/gpu/ferry.hpp"

namespace accsh::runtime::testing {

inline bool is_ferry(const void* image) { return image == gpu::ferry_kernel.data(); }

inline std::span<const gpu::Parcel> parcels_of(const gpu::Crossing& crossing) {
  return {reinterpret_cast<const gpu::Parcel*>(crossing.parcels), crossing.count};
}

inline void cross(const gpu::Crossing& crossing) {
  for (const auto& [host, device, bytes] : parcels_of(crossing)) {
    const bool is_upload = crossing.is_upload != 0;
    std::memcpy(reinterpret_cast<void*>(is_upload ? device : host),
                reinterpret_cast<const void*>(is_upload ? host : device), bytes);
  }
}

}  // namespace accsh::runtime::testing
