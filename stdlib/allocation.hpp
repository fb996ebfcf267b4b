// How a builtin gives the script memory that `free` takes. Each gives null, with `errno` set, if there is
// none.
#pragma once

#include <cstdint>
#include <string_view>

#include "stdlib/checked.hpp"

namespace accsh::stdlib {

/// As `calloc`.
Pointer allocate(const Call& call, std::uint64_t bytes);

/// As `realloc`.
Pointer reallocate(const Call& call, Pointer block, std::uint64_t bytes);

/// As `strdup`.
Pointer duplicate(const Call& call, std::string_view text);

/// As `aligned_alloc`.
Pointer allocate_aligned(const Call& call, std::size_t align, std::size_t bytes);

}  // namespace accsh::stdlib
