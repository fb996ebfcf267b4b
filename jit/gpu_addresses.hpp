// A pointer to global memory is the same number as a generic one, but LLVM does not know that. Where a
// function checks a pointer that its caller got from the launch, it would keep the pointer's distance from
// its base in two registers, though that is zero.
#pragma once

#include <llvm/IR/PassManager.h>

namespace accsh::jit {

/// Turns `ptrtoint(gep(addrspacecast(p), n))` into `ptrtoint(p) + n`, for a `p` in global memory.
struct FoldGlobalAddresses : llvm::PassInfoMixin<FoldGlobalAddresses> {
  static llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);
};

}  // namespace accsh::jit
