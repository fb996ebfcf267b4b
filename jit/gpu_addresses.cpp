#include "jit/gpu_addresses.hpp"

#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/InstIterator.h>

#include "jit/gpu_unit.hpp"

namespace accsh::jit {

llvm::PreservedAnalyses FoldGlobalAddresses::run(llvm::Function& function,
                                                 llvm::FunctionAnalysisManager& /*analyses*/) {
  bool has_changed = false;
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!llvm::isa<llvm::PtrToIntInst>(instruction) || !instruction.getType()->isIntegerTy(64)) continue;
    llvm::SmallVector<llvm::GetElementPtrInst*> steps;
    llvm::Value* pointer = instruction.getOperand(0);
    while (auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer))
      pointer = steps.emplace_back(step)->getPointerOperand();
    auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastInst>(pointer);
    if (cast == nullptr || cast->getSrcAddressSpace() != global_space) continue;
    llvm::IRBuilder<> code(&instruction);
    llvm::Value* number = code.CreatePtrToInt(cast->getPointerOperand(), instruction.getType());
    for (llvm::GetElementPtrInst* step : llvm::reverse(steps))
      number = code.CreateAdd(number, llvm::emitGEPOffset(&code, function.getDataLayout(), step, true));
    instruction.replaceAllUsesWith(number);
    instruction.eraseFromParent();
    has_changed = true;
  }
  return has_changed ? llvm::PreservedAnalyses::allInSet<llvm::CFGAnalyses>()
                     : llvm::PreservedAnalyses::all();
}

}  // namespace accsh::jit
