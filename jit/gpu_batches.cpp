#include "jit/gpu_batches.hpp"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Dominators.h>

#include "jit/gpu_unit.hpp"

namespace accsh::jit {
namespace {

using BlockSet = llvm::SmallPtrSet<const llvm::BasicBlock*, 32>;

/// Those from which the thread is sure to end in a fault.
BlockSet doomed_blocks(const llvm::Function& function) {
  BlockSet doomed;
  std::vector<const llvm::BasicBlock*> pending;
  for (const llvm::BasicBlock& block : function) {
    if (llvm::isa<llvm::UnreachableInst>(block.getTerminator())) pending.push_back(&block);
  }
  while (!pending.empty()) {
    const llvm::BasicBlock* block = pending.back();
    pending.pop_back();
    if (llvm::all_of(llvm::successors(block),
                     [&](const llvm::BasicBlock* next) { return doomed.contains(next); }) &&
        doomed.insert(block).second)
      llvm::append_range(pending, llvm::predecessors(block));
  }
  return doomed;
}

/// Scans a run of blocks, and notes which instructions can wait until the loads after them have started.
class Batch {
 public:
  Batch(llvm::AAResults& aliases, const BlockSet& doomed, unsigned most)
      : aliases_(aliases), doomed_(doomed), most_(most) {}

  void scan(llvm::BasicBlock& first) {
    earlier_stores_.clear();
    for (llvm::BasicBlock* block = &first; block != nullptr; block = after_check(*block)) {
      for (llvm::Instruction& instruction : llvm::make_early_inc_range(*block)) {
        if (!instruction.isTerminator()) take(instruction);
      }
      if (after_check(*block) == nullptr || !make_early(block->getTerminator()->getOperand(0))) finish();
      has_obstacles_ = has_obstacles_ || loads_ != 0;
    }
  }

  /// The block that only this one's check leads to; null if it ends in no check.
  [[nodiscard]] llvm::BasicBlock* after_check(llvm::BasicBlock& block) const {
    auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
    if (branch == nullptr || !branch->isConditional() || doomed_.contains(&block)) return nullptr;
    const unsigned passed = doomed_.contains(branch->getSuccessor(0)) ? 1 : 0;
    llvm::BasicBlock* next = branch->getSuccessor(passed);
    return doomed_.contains(branch->getSuccessor(1 - passed)) && next->getSinglePredecessor() != nullptr
               ? next
               : nullptr;
  }

 private:
  void take(llvm::Instruction& instruction) {
    constexpr std::size_t most_waiting = 2048;
    auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    const bool can_wait = load != nullptr ? load->isSimple()
                          : store != nullptr
                              ? store->isSimple()
                              : !instruction.mayReadOrWriteMemory() && !instruction.mayHaveSideEffects() &&
                                    (call == nullptr || !call->isConvergent());
    if (!can_wait) earlier_stores_.clear();
    if (can_wait && store != nullptr) earlier_stores_.push_back(store);
    // A fault reports values, which must be there before its check.
    const bool is_reported = llvm::any_of(instruction.users(), [&](const llvm::User* user) {
      return doomed_.contains(llvm::cast<llvm::Instruction>(user)->getParent());
    });
    if (can_wait && load != nullptr && !is_reported && forward_store(*load)) return;
    if (!can_wait || llvm::isa<llvm::PHINode, llvm::AllocaInst>(instruction) || order_.size() == most_waiting)
      return finish();
    order_.push_back(&instruction);
    waiting_.insert(&instruction);
    if (store != nullptr) stores_.push_back(store);

    if (is_reported && !make_early(&instruction)) return finish();
    if (load == nullptr || !is_far(*load) || !make_early(load)) return;
    last_load_ = load;
    repays_ = repays_ || has_obstacles_ || !stores_.empty();
    if (++loads_ == most_) finish();
  }

  /// Puts what was stored in the place of its load. LLVM does not look this far back.
  bool forward_store(llvm::LoadInst& load) {
    constexpr std::size_t farthest = 256;
    if (load.hasMetadata(llvm::LLVMContext::MD_invariant_load)) return false;
    for (llvm::StoreInst* store : llvm::reverse(llvm::ArrayRef(earlier_stores_).take_back(farthest))) {
      const llvm::AliasResult overlap =
          aliases_.alias(llvm::MemoryLocation::get(store), llvm::MemoryLocation::get(&load));
      if (overlap == llvm::AliasResult::NoAlias) continue;
      if (overlap != llvm::AliasResult::MustAlias || store->getValueOperand()->getType() != load.getType())
        return false;
      load.replaceAllUsesWith(store->getValueOperand());
      load.eraseFromParent();
      return true;
    }
    return false;
  }

  static bool is_far(const llvm::LoadInst& load) {
    const llvm::Value* object = llvm::getUnderlyingObject(load.getPointerOperand());
    return load.getPointerAddressSpace() != shared_space &&
           !llvm::isa<llvm::AllocaInst, llvm::GlobalVariable, llvm::Argument>(object);
  }

  /// Leaves a value where it is, with all that it is made of. False if one of those loads must wait for a
  /// store.
  bool make_early(llvm::Value* value) {
    llvm::SmallPtrSet<llvm::Instruction*, 16> needed;
    for (llvm::SmallVector<llvm::Value*> pending{value}; !pending.empty();) {
      auto* instruction = llvm::dyn_cast<llvm::Instruction>(pending.pop_back_val());
      if (instruction == nullptr || !waiting_.contains(instruction) || !needed.insert(instruction).second)
        continue;
      if (auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction); load != nullptr && follows_store(*load))
        return false;
      llvm::append_range(pending, instruction->operands());
    }
    for (llvm::Instruction* instruction : needed) waiting_.erase(instruction);
    return true;
  }

  bool follows_store(const llvm::LoadInst& load) {
    if (load.hasMetadata(llvm::LLVMContext::MD_invariant_load)) return false;
    return llvm::any_of(stores_, [&](const llvm::StoreInst* store) {
      return !aliases_.isNoAlias(llvm::MemoryLocation::get(store), llvm::MemoryLocation::get(&load));
    });
  }

  /// What waits, and came before the last load, goes right after it.
  void finish() {
    llvm::Instruction* place = last_load_;
    for (llvm::Instruction* instruction : order_) {
      if (!repays_ || instruction == last_load_) break;
      if (!waiting_.contains(instruction)) continue;
      instruction->moveAfter(place);
      place = instruction;
    }
    order_.clear();
    waiting_.clear();
    stores_.clear();
    last_load_ = nullptr;
    loads_ = 0;
    has_obstacles_ = repays_ = false;
  }

  llvm::AAResults& aliases_;
  const BlockSet& doomed_;
  unsigned most_;
  std::vector<llvm::Instruction*> order_;
  llvm::SmallPtrSet<llvm::Instruction*, 32> waiting_;
  std::vector<llvm::StoreInst*> stores_;
  std::vector<llvm::StoreInst*> earlier_stores_;  ///< Those of earlier batches too, back to the last call.
  llvm::Instruction* last_load_ = nullptr;
  unsigned loads_ = 0;
  bool has_obstacles_ = false;  ///< A check lies after a load.
  bool repays_ = false;         ///< Otherwise the driver can do the same, and knows the registers.
};

void batch_loads(llvm::Function& function, llvm::TargetLibraryInfo& library, unsigned most) {
  llvm::DominatorTree dominators(function);
  llvm::AssumptionCache assumptions(function);
  llvm::BasicAAResult by_address(function.getDataLayout(), function, library, assumptions, &dominators);
  llvm::ScopedNoAliasAAResult by_array;
  llvm::AAResults aliases(library);
  aliases.addAAResult(by_array);
  aliases.addAAResult(by_address);

  const BlockSet doomed = doomed_blocks(function);
  Batch batch(aliases, doomed, most);
  for (llvm::BasicBlock& block : function) {
    llvm::BasicBlock* before = block.getSinglePredecessor();
    const bool continues = before != nullptr && batch.after_check(*before) == &block;
    if (!continues && !doomed.contains(&block) && dominators.isReachableFromEntry(&block)) batch.scan(block);
  }
}

}  // namespace

void batch_loads(llvm::Module& module, unsigned most) {
  const llvm::TargetLibraryInfoImpl known(llvm::Triple(module.getTargetTriple()));
  llvm::TargetLibraryInfo library(known);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && most != 0) batch_loads(function, library, most);
  }
}

}  // namespace accsh::jit
