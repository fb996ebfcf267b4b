#include "jit/gpu_alignment.hpp"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

#include "support/offload.hpp"

namespace accsh::jit {
namespace {

void raise_alignments(llvm::Function& function, llvm::TargetLibraryInfo& library) {
  llvm::DominatorTree dominators(function);
  llvm::LoopInfo loops(dominators);
  llvm::AssumptionCache assumptions(function);
  llvm::ScalarEvolution evolution(function, library, assumptions, dominators, loops);
  const auto raised = [&](auto& access) {
    const std::uint32_t zeros = evolution.getMinTrailingZeros(evolution.getSCEV(access.getPointerOperand()));
    return std::max(access.getAlign(), llvm::Align(1ULL << std::min(zeros, llvm::Log2_64(widest_access))));
  };
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) load->setAlignment(raised(*load));
    if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) store->setAlignment(raised(*store));
  }
}

}  // namespace

void raise_alignments(llvm::Module& module) {
  const llvm::TargetLibraryInfoImpl known(llvm::Triple(module.getTargetTriple()));
  llvm::TargetLibraryInfo library(known);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) raise_alignments(function, library);
  }
}

}  // namespace accsh::jit
