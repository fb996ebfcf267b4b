#include "jit/gpu_stack.hpp"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/InstIterator.h>

namespace accsh::jit {
namespace {

std::uint64_t frame_bytes(const llvm::Function& function) {
  constexpr std::uint64_t saved_registers = 1024;
  std::uint64_t bytes = function.isDeclaration() ? 0 : saved_registers;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (slot == nullptr) continue;
    if (const auto size = slot->getAllocationSize(function.getDataLayout()))
      bytes += size->getFixedValue() + slot->getAlign().value();
  }
  return bytes;
}

/// Where registers run out, the driver may give each value a place of its own, however briefly it lives.
std::uint64_t spill_bytes(const llvm::Function& function) {
  constexpr std::uint64_t register_bytes = 4;
  std::uint64_t bytes = 0;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    if (!instruction.getType()->isSized()) continue;
    bytes += llvm::alignTo(function.getDataLayout().getTypeAllocSize(instruction.getType()).getFixedValue(),
                           register_bytes);
  }
  return bytes;
}

}  // namespace

Frames measure_frames(const llvm::Module& module) {
  Frames frames;
  for (const llvm::Function& function : module) {
    if (function.hasLocalLinkage()) {
      frames.callees += frame_bytes(function);
      frames.spills += spill_bytes(function);
    } else {
      frames.kernel += frame_bytes(function);
    }
  }
  return frames;
}

bool can_grow_stack(llvm::Module& module) {
  const auto is_dynamic = [](const llvm::Instruction& instruction) {
    const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    return slot != nullptr && !slot->isStaticAlloca();
  };
  for (const llvm::Function& function : module) {
    if (llvm::any_of(llvm::instructions(function), is_dynamic)) return true;
  }
  llvm::CallGraph calls(module);
  for (auto component = llvm::scc_begin(&calls); !component.isAtEnd(); ++component) {
    if (component.hasCycle()) return true;
  }
  return false;
}

}  // namespace accsh::jit
