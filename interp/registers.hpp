// How values of each type lie in a frame.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "interp/bytecode.hpp"

namespace accsh::interp {

/// The C++ types behind the names in the list of opcodes. The complex ones are only ever moved.
namespace types {
using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;
using f32 = float;
using f64 = double;
using f80 = long double;
using c64 = std::array<u64, 2>;
using c80 = std::array<u64, 4>;
using ptr = runtime::Pointer;
}  // namespace types

template <typename T>
T read_bytes(const void* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

template <typename T>
void write_bytes(void* to, const T& value) {
  std::memcpy(to, static_cast<const void*>(&value), sizeof(T));
}

/// A slot is always written whole, and a pointer slot by slot. A read that spans two writes would have to
/// wait until both had reached the cache.
struct Frame {
  std::byte* start;

  template <typename T>
  [[nodiscard]] T get(Register at) const {
    if constexpr (std::same_as<T, types::ptr>) {
      return {get<types::u64>(at), read_bytes<const runtime::Bounds*>(start + at + slot_bytes)};
    } else {
      return read_bytes<T>(start + at);
    }
  }

  template <typename T>
  void set(Register at, T value) const {
    std::byte* slot = start + at;
    if constexpr (std::integral<T>) {
      write_bytes(slot, static_cast<types::i64>(value));
    } else if constexpr (std::same_as<T, types::f32>) {
      set(at, std::bit_cast<types::u32>(value));
    } else if constexpr (std::same_as<T, types::f80>) {
      // The padding of a long double would carry bytes of the native stack into script memory.
      write_bytes(slot + slot_bytes, types::u64{0});
      std::memcpy(slot, &value, f80_bytes);
    } else if constexpr (std::same_as<T, types::ptr>) {
      write_bytes(slot, value.address);
      write_bytes(slot + slot_bytes, value.bounds);
    } else {
      write_bytes(slot, value);
    }
  }
};

}  // namespace accsh::interp
