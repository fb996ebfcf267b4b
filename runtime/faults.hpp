// The run-time faults that every back end raises, so that they read the same on all.
#pragma once

#include <cstdint>

#include "runtime/value.hpp"
#include "support/diagnostic.hpp"

namespace accsh::runtime {

class Memory;

/// For an access that `pointer.allows(bytes, is_write)` refused: `bounds`, `null`, `use-after-free`,
/// `read-only` or `not-present`. The index in the message counts elements of `bytes`.
[[noreturn]] void fail_access(const Thread& thread, const Site& site, Pointer pointer, std::uint64_t bytes,
                              bool is_write);

/// The same for a block, as `memcpy` or a struct assignment touches: the message counts bytes.
[[noreturn]] void fail_range(const Thread& thread, const Site& site, Pointer pointer, std::uint64_t bytes,
                             bool is_write);

/// The fault for an access that a GPU refused. `pointer` has the bounds of a device block, or none.
Fault device_access_fault(const Memory& memory, const Site& site, Pointer pointer, std::uint64_t bytes,
                          bool is_write);

[[noreturn]] void fail_misaligned(const Site& site, Address address, std::uint64_t align);
[[noreturn]] void fail_division(const Site& site);

/// `site` is the call, or the function, that found the stack full.
[[noreturn]] void fail_stack_overflow(const Site& site);
[[noreturn]] void fail_gpu_stack(const Site& site, std::uint64_t budget);

/// For a variable, which may be null, whose object could not be made.
[[noreturn]] void fail_object_size(const Site* variable, std::uint64_t size);

/// The bytes at `pointer`, once it is known that they may be used. Zero bytes always may.
inline std::byte* checked_range(const Thread& thread, const Site& site, Pointer pointer, std::uint64_t bytes,
                                bool is_write) {
  if (bytes != 0 && !pointer.allows(bytes, is_write)) fail_range(thread, site, pointer, bytes, is_write);
  return reinterpret_cast<std::byte*>(pointer.address);
}

}  // namespace accsh::runtime
