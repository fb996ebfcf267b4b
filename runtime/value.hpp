// Values as script code, builtins and the runtime pass them, and the record of an allocation.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "support/scalar.hpp"
#include "support/source.hpp"

namespace accsh::runtime {

using Address = std::uint64_t;

/// The bounds of an allocation, as checks read them. The runtime keeps more behind them. A record outlives
/// its allocation: `free` sets both sizes to zero, and its memory only ever holds another record. They may
/// also be zero while the allocation is watched: see watch.hpp.
struct Bounds {
  Address base = 0;
  std::uint64_t size = 0;
  std::uint64_t writable_size = 0;  ///< `size`, or zero for what is read-only.
};

/// The bounds of a pointer that has no allocation.
inline constexpr Bounds no_bounds;

/// The slow path of a check that has failed. Gives whether the access may go on after all, as the allocation
/// was only watched. Throws the fault of a kernel that it had to wait for.
[[gnu::cold]] bool resume_access(Address address, const Bounds* bounds, std::uint64_t bytes,
                                 bool for_writing);

/// A pointer in a register. In memory it is its address alone.
struct Pointer {
  Address address;
  const Bounds* bounds;  ///< Never null.

  /// Whether the bytes may be used now. If so, they are current.
  [[nodiscard]] bool allows(std::uint64_t bytes, bool for_writing) const {
    return passes_check(bytes, for_writing) || resume_access(address, bounds, bytes, for_writing);
  }

  [[nodiscard]] bool passes_check(std::uint64_t bytes, bool for_writing) const {
    const std::uint64_t size = for_writing ? bounds->writable_size : bounds->size;
    const std::uint64_t offset = address - bounds->base;
    return offset <= size && bytes <= size - offset;
  }

  /// Whether a look-up of the address might miss its allocation, so that storing it needs `note_stray`.
  [[nodiscard]] bool is_stray() const { return address - bounds->base > bounds->size && bounds->base != 0; }
};

inline constexpr Pointer null_pointer{0, &no_bounds};

/// Any scalar. An integer fills `integer`, as `wrap` leaves it; a complex number is two parts side by side.
union Value {
  std::int64_t integer;
  float f32;
  double f64;
  long double f80;
  std::array<float, 2> c32;
  std::array<double, 2> c64;
  std::array<long double, 2> c80;
  Pointer pointer;
};
static_assert(sizeof(Value) == 32);

class Thread;

/// One call of a builtin. It reports a mistake by throwing a `Fault` at `site`.
struct Call {
  Thread* thread;
  const Site* site;
  const Value* arguments;
  const Scalar* types;  ///< Of the arguments.
  std::uint64_t count;
  Value result;
};

}  // namespace accsh::runtime
