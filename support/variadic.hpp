// The layout of a `va_list`, which is that of the x86-64 psABI (3.5.7), so that a native function can take
// one.
//
// A script's list says that the registers are used up, so all its arguments come from the overflow area. That
// is the caller's pack, in which each argument takes a multiple of 8 bytes and keeps its own alignment.
#pragma once

#include <cstdint>

namespace accsh::va_list_layout {

constexpr std::uint64_t words = 3;

/// The first word: the offsets of the next integer register and of the next real one.
constexpr std::uint64_t no_registers_left = 48 | 176ULL << 32;

/// The offset of the pointer to the next argument.
constexpr std::int64_t next_argument = 8;

}  // namespace accsh::va_list_layout
