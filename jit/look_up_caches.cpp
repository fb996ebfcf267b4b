#include "jit/look_up_caches.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace accsh::jit {
namespace {

/// Guesses what the turns of a loop have in common, taking memory to stay as it is.
class Steadiness {
 public:
  explicit Steadiness(const llvm::Loop& loop) : loop_(loop) {}

  bool stays_in_allocation(const llvm::Value* address) {
    const auto* instruction = inside(address);
    if (instruction == nullptr || !seen_.insert(instruction).second) return true;
    if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction))
      return stays(load->getPointerOperand(), deepest);
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction))
      return std::ranges::all_of(phi->incoming_values(),
                                 [&](const llvm::Use& each) { return stays_in_allocation(each); });
    return llvm::isa<llvm::CastInst, llvm::GetElementPtrInst, llvm::BinaryOperator>(instruction) &&
           stays_in_allocation(instruction->getOperand(0));
  }

 private:
  static constexpr int deepest = 10;

  [[nodiscard]] const llvm::Instruction* inside(const llvm::Value* value) const {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    return instruction != nullptr && loop_.contains(instruction) ? instruction : nullptr;
  }

  [[nodiscard]] bool stays(const llvm::Value* value, int depth) const {
    const auto* instruction = inside(value);
    if (instruction == nullptr) return true;
    if (depth == 0 || llvm::isa<llvm::PHINode, llvm::CallBase>(instruction)) return false;
    return std::ranges::all_of(instruction->operands(),
                               [&](const llvm::Use& operand) { return stays(operand, depth - 1); });
  }

  const llvm::Loop& loop_;
  llvm::SmallPtrSet<const llvm::Instruction*, 8> seen_;
};

void add_cache(HostUnit& unit, llvm::CallInst& look_up) {
  llvm::BasicBlock& entry = look_up.getFunction()->getEntryBlock();
  llvm::IRBuilder<> code(&entry, entry.begin());
  llvm::AllocaInst* cache = code.CreateAlloca(code.getPtrTy());
  // The optimiser may have dropped the unit's own.
  code.CreateStore(unit.module.getOrInsertGlobal("accsh.no_bounds", code.getInt64Ty()), cache);

  code.SetInsertPoint(&look_up);
  llvm::Value* last = code.CreateLoad(code.getPtrTy(), cache);
  const auto word = [&](llvm::Value* record, std::size_t member) {
    return unit.load_state(code, code.getInt64Ty(), code.CreatePtrAdd(record, code.getInt64(member)));
  };
  llvm::LoadInst* trust = word(unit.module.getOrInsertGlobal("accsh.stray_mask", code.getInt64Ty()), 0);
  trust->setVolatile(true);  // LLVM has been told that a note of a stray changes nothing.
  llvm::Value* offset = code.CreateSub(look_up.getArgOperand(0), word(last, offsetof(runtime::Bounds, base)));
  llvm::Value* misses =
      code.CreateICmpUGE(offset, code.CreateAnd(word(last, offsetof(runtime::Bounds, size)), trust));
  llvm::Instruction* missed = llvm::SplitBlockAndInsertIfThen(
      misses, look_up.getIterator(), false, llvm::MDBuilder(unit.context).createUnlikelyBranchWeights());

  code.SetInsertPoint(&look_up);
  look_up.replaceAllUsesWith(code.CreateLoad(code.getPtrTy(), cache));
  look_up.moveBefore(*missed->getParent(), missed->getIterator());
  code.SetInsertPoint(missed);
  code.CreateStore(&look_up, cache);
}

}  // namespace

bool cache_look_ups(HostUnit& unit) {
  constexpr std::size_t most_in_function = 64;
  llvm::MapVector<llvm::Function*, std::vector<llvm::CallInst*>> look_ups;
  for (llvm::User* user : unit.module.getFunction("accsh.look_up")->users()) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    look_ups[call->getFunction()].push_back(call);
  }
  bool has_changed = false;
  for (auto& [function, calls] : look_ups) {
    const llvm::LoopInfo loops{llvm::DominatorTree(*function)};
    std::erase_if(calls, [&](const llvm::CallInst* call) {
      const llvm::Loop* loop = loops.getLoopFor(call->getParent());
      return loop == nullptr || !loop->isInnermost() ||
             !Steadiness(*loop).stays_in_allocation(call->getArgOperand(0));
    });
    if (calls.size() > most_in_function) continue;
    for (llvm::CallInst* call : calls) add_cache(unit, *call);
    has_changed |= !calls.empty();
  }
  return has_changed;
}

}  // namespace accsh::jit
