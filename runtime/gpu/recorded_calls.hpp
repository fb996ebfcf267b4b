// Makes the library calls, such as `printf`, that a GPU kernel could only record.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "runtime/code.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::runtime::gpu {

/// Appends the words that stand for a value in a parameter block.
void encode(Scalar type, const Value& value, std::vector<std::uint64_t>& words);

/// Makes each call of `records`, in order, and throws what one of them throws. `site_of` gives null for a
/// number that is no site's.
void replay_calls(Thread& thread, std::span<const std::uint64_t> records,
                  const std::function<const DeviceSite*(SiteId)>& site_of);

}  // namespace accsh::runtime::gpu
