// Numbers the paths of calls from a kernel's entry, as Ball and Larus number those of a flow graph. A call
// adds a constant to the number in its `SiteId`, which LLVM folds into the failed checks when it inlines.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/program.hpp"
#include "runtime/code.hpp"

namespace accsh::jit {

/// The calls within a recursion are left out, and so are all if there are too many paths.
struct CallPaths {
  explicit CallPaths(const ir::Function& entry);

  std::vector<runtime::CallPath> paths{1};
  std::unordered_map<const ir::Call*, std::uint64_t> steps;  ///< From the caller's path to the callee's.
};

}  // namespace accsh::jit
