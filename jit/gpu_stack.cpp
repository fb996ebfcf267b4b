#include "jit/gpu_stack.hpp"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include <algorithm>

namespace accsh::jit {
namespace {

using Values = llvm::DenseSet<const llvm::Value*>;
using ValuesByBlock = llvm::DenseMap<const llvm::BasicBlock*, Values>;

bool needs_register(const llvm::Value& value) { return llvm::isa<llvm::Instruction, llvm::Argument>(value); }

/// Notes a value at the end of each block that lies between its definition and this use.
void keep_alive(const llvm::Use& use, ValuesByBlock& live_at_end) {
  const auto* definition = llvm::dyn_cast<llvm::Instruction>(use.get());
  const llvm::BasicBlock* home = definition != nullptr ? definition->getParent() : nullptr;
  llvm::SmallVector<const llvm::BasicBlock*> pending;
  const auto go_before = [&](const llvm::BasicBlock* block) {
    if (block != home) llvm::append_range(pending, llvm::predecessors(block));
  };
  if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(use.getUser())) {
    pending.push_back(phi->getIncomingBlock(use));
  } else {
    go_before(llvm::cast<llvm::Instruction>(use.getUser())->getParent());
  }
  while (!pending.empty()) {
    const llvm::BasicBlock* block = pending.pop_back_val();
    if (live_at_end[block].insert(use.get()).second) go_before(block);
  }
}

/// The most that the values which are still needed take at any one place.
std::uint64_t peak_live_bytes(const llvm::Function& function) {
  ValuesByBlock live_at_end;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    for (const llvm::Use& use : instruction.operands()) {
      if (needs_register(*use)) keep_alive(use, live_at_end);
    }
  }
  const auto bytes_of = [&](const llvm::Value* value) {
    constexpr std::uint64_t register_bytes = 4;
    return llvm::alignTo(function.getDataLayout().getTypeAllocSize(value->getType()).getFixedValue(),
                         register_bytes);
  };
  std::uint64_t peak = 0;
  for (const llvm::BasicBlock& block : function) {
    Values& live = live_at_end[&block];
    std::uint64_t bytes = 0;
    for (const llvm::Value* value : live) bytes += bytes_of(value);
    for (const llvm::Instruction& instruction : llvm::reverse(block)) {
      peak = std::max(peak, bytes);
      if (llvm::isa<llvm::PHINode>(instruction)) break;
      if (live.erase(&instruction)) bytes -= bytes_of(&instruction);
      for (const llvm::Value* operand : instruction.operand_values()) {
        if (needs_register(*operand) && live.insert(operand).second) bytes += bytes_of(operand);
      }
    }
  }
  return peak;
}

}  // namespace

std::uint64_t frame_bytes(const llvm::Module& module) {
  constexpr std::uint64_t saved_registers = 1024;
  std::uint64_t bytes = 0;
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) bytes += saved_registers;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (slot == nullptr) continue;
      if (const auto size = slot->getAllocationSize(module.getDataLayout()))
        bytes += size->getFixedValue() + slot->getAlign().value();
    }
  }
  return bytes;
}

std::uint64_t spill_bytes(const llvm::Module& module) {
  // The driver orders and unrolls the code again, which can keep more values alive.
  constexpr std::uint64_t allowance = 2;
  std::uint64_t bytes = 0;
  for (const llvm::Function& function : module) bytes += allowance * peak_live_bytes(function);
  return bytes;
}

}  // namespace accsh::jit
