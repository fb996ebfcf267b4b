// A part of a function, made a function of its own, so that compiled code can take over from the interpreter
// in the midst of a call (on-stack replacement).
#pragma once

#include <cstdint>
#include <vector>

#include "ir/program.hpp"

namespace accsh::ir {

/// Where the interpreter keeps a variable: as the first bytes of a `runtime::Value`, aligned to 8. For a
/// variable in memory that is the pointer to it.
struct Home {
  Variable* variable = nullptr;
  std::int32_t offset = 0;
  bool is_set = false;  ///< The fragment may change what is there.

  /// The fragment declares it, so its value matters neither before nor after.
  bool is_inner = false;
};

struct Fragment {
  Arena arena;

  /// Takes the u64 address of the interpreter's frame, and gives an i64 that says how it was left. It makes
  /// and ends no object that outlives it.
  Function* function = nullptr;

  /// Each variable in memory that it names, and each register whose value it takes over or leaves behind.
  std::vector<Home> homes;
};

}  // namespace accsh::ir
