// Finds a place on a GPU for the arrays of a kernel: a thread's stack, shared memory or scratch memory.
#pragma once

#include "plan/lowering.hpp"

namespace accsh::plan {

/// Whether a thread keeps an object of its own on its stack. One whose size the launch knows goes to scratch
/// memory.
bool fits_stack(const ir::Declare& declare);

class GpuMemory {
 public:
  explicit GpuMemory(Lowering& lowering) : lowering_(lowering) {}

  /// Emits what takes the place of a declaration, for an object with one copy for each `owner`.
  void place(const ir::Declare& declare, ScratchRequest::Owner owner, Emitter& out);

  /// Makes the kernel's code use the places that were found.
  void finish();

 private:
  Lowering& lowering_;
  std::vector<std::pair<Variable*, Variable*>> moved_;  ///< An object, and the register with its address.
  std::vector<Variable*> visible_;                      ///< Shared memory that the program can read.
};

}  // namespace accsh::plan
