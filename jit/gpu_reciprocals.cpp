#include "jit/gpu_reciprocals.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <cmath>

namespace accsh::jit {
namespace {

using llvm::Value;
namespace pattern = llvm::PatternMatch;

constexpr std::size_t fewest_reciprocals = 4;
constexpr int largest_scale = 16;  ///< Of the numerator, as an exponent.

/// Operands within two to this power of 1 give normal numbers at every step.
int safe_exponent(const llvm::Type& type) { return type.isFloatTy() ? 100 : 900; }

bool is_reciprocal(llvm::Instruction& instruction) {
  const llvm::APFloat* numerator = nullptr;
  if (!instruction.getType()->isFloatTy() && !instruction.getType()->isDoubleTy()) return false;
  if (!match(&instruction, pattern::m_FDiv(pattern::m_APFloat(numerator), pattern::m_Value()))) return false;
  const int scale = numerator->getExactLog2Abs();
  return !instruction.hasApproxFunc() && scale >= -largest_scale && scale <= largest_scale;
}

/// Each step is a fused multiply-add, which no later pass splits or joins.
class Newton {
 public:
  explicit Newton(llvm::Instruction& place) : code_(&place), type_(*place.getType()) {}

  /// `is_safe` gains the test of the operand.
  Value* quotient(llvm::Instruction& division, Value*& is_safe) {
    Value* operand = division.getOperand(1);
    const bool has_root = match(division.getOperand(1), pattern::m_Sqrt(pattern::m_Value(operand)));
    Value* size = has_root ? operand : code_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, operand);
    is_safe = code_.CreateAnd(is_safe, is_moderate(size));
    Value* result = reciprocal(has_root ? root(operand) : operand);
    if (match(division.getOperand(0), pattern::m_FPOne())) return result;
    // The product is exact, so it may join an addition.
    code_.getFastMathFlags().setAllowContract();
    return code_.CreateFMul(division.getOperand(0), result);
  }

 private:
  Value* number(double value) { return llvm::ConstantFP::get(&type_, value); }
  Value* fma(Value* a, Value* b, Value* c) {
    return code_.CreateIntrinsic(llvm::Intrinsic::fma, {&type_}, {a, b, c});
  }
  Value* residue(Value* a, Value* b, Value* wanted) { return fma(code_.CreateFNeg(a), b, wanted); }

  /// The sign, the exponent and the first bits.
  Value* high_word(Value* x) {
    Value* bits = code_.CreateBitCast(x, code_.getIntNTy(type_.getScalarSizeInBits()));
    return type_.isFloatTy() ? bits : code_.CreateTrunc(code_.CreateLShr(bits, 32), code_.getInt32Ty());
  }

  Value* is_moderate(Value* x) {
    Value* least = high_word(number(std::ldexp(1.0, -safe_exponent(type_))));
    Value* greatest = high_word(number(std::ldexp(1.0, safe_exponent(type_))));
    return code_.CreateICmpULT(code_.CreateSub(high_word(x), least), code_.CreateSub(greatest, least));
  }

  /// The hardware's estimate. A double has only its high word; the last step rounds an operand whose bits are
  /// all ones the right way only if the low word is not zero. These are the driver's own low words.
  Value* estimate(const std::string& what, Value* x, std::uint32_t low_bias) {
    const std::string name = "llvm.nvvm." + what + (type_.isFloatTy() ? ".approx.ftz.f" : ".approx.ftz.d");
    Value* rough =
        code_.CreateCall(code_.GetInsertBlock()->getModule()->getOrInsertFunction(name, &type_, &type_), x);
    if (type_.isFloatTy()) return rough;
    llvm::Type* words = llvm::FixedVectorType::get(code_.getInt32Ty(), 2);
    Value* low = code_.CreateAdd(high_word(x), code_.getInt32(low_bias));
    return code_.CreateBitCast(
        code_.CreateInsertElement(code_.CreateBitCast(rough, words), low, std::uint64_t{0}), &type_);
  }

  Value* reciprocal(Value* x) {
    Value* y = estimate("rcp", x, 0x30'0402);
    if (type_.isDoubleTy()) {
      Value* error = residue(x, y, number(1));
      y = fma(y, fma(error, error, error), y);
    }
    return fma(y, residue(x, y, number(1)), y);
  }

  Value* root(Value* x) {
    Value* y = estimate("rsqrt", x, 0xFCB0'0000);
    if (type_.isDoubleTy()) {
      Value* error = residue(x, code_.CreateFMul(y, y), number(1));
      y = fma(fma(error, number(0.375), number(0.5)), code_.CreateFMul(y, error), y);
    }
    Value* near = code_.CreateFMul(x, y);
    return fma(residue(near, near, x), code_.CreateFMul(y, number(0.5)), near);
  }

  llvm::IRBuilder<> code_;
  llvm::Type& type_;
};

/// Instructions of one block that have no effects, up to but not with `end`.
struct Stretch {
  llvm::Instruction* first;
  llvm::Instruction* end;
};

void run_fast_first(const Stretch& stretch) {
  llvm::BasicBlock* fast = stretch.first->getParent()->splitBasicBlock(stretch.first);
  llvm::BasicBlock* after = fast->splitBasicBlock(stretch.end);
  llvm::ValueToValueMapTy copies;
  llvm::BasicBlock* exact = llvm::CloneBasicBlock(fast, copies, "", fast->getParent());
  llvm::remapInstructionsInBlocks({exact}, copies);

  llvm::IRBuilder<> code(&after->front());
  std::vector<llvm::Instruction*> divisions;
  for (llvm::Instruction& instruction : *fast) {
    if (is_reciprocal(instruction)) divisions.push_back(&instruction);
    if (!instruction.isUsedOutsideOfBlock(fast)) continue;
    llvm::PHINode* either = code.CreatePHI(instruction.getType(), 2);
    instruction.replaceUsesOutsideBlock(either, fast);
    either->addIncoming(&instruction, fast);
    either->addIncoming(copies[&instruction], exact);
  }

  Value* is_safe = code.getTrue();
  for (llvm::Instruction* division : divisions) {
    division->replaceAllUsesWith(Newton(*division).quotient(*division, is_safe));
    division->eraseFromParent();
  }
  fast->getTerminator()->eraseFromParent();
  code.SetInsertPoint(fast);
  code.CreateCondBr(is_safe, after, exact, llvm::MDBuilder(code.getContext()).createLikelyBranchWeights());
}

bool can_run_twice(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return !instruction.mayHaveSideEffects() && !instruction.isTerminator() &&
         !llvm::isa<llvm::AllocaInst>(instruction) && (call == nullptr || !call->isConvergent());
}

std::vector<Stretch> stretches_of(llvm::BasicBlock& block) {
  std::vector<Stretch> stretches;
  llvm::Instruction* first = &*block.getFirstInsertionPt();
  std::size_t reciprocals = 0;
  llvm::SmallPtrSet<const Value*, 32> untested;  // May be wrong until the stretch ends, so are no address.
  for (llvm::Instruction& instruction : llvm::make_range(block.getFirstInsertionPt(), block.end())) {
    const bool uses_untested = llvm::any_of(instruction.operand_values(),
                                            [&](const Value* each) { return untested.contains(each); });
    if (can_run_twice(instruction) && (!uses_untested || llvm::isSafeToSpeculativelyExecute(&instruction))) {
      reciprocals += is_reciprocal(instruction) ? 1 : 0;
      if (uses_untested || is_reciprocal(instruction)) untested.insert(&instruction);
      continue;
    }
    if (reciprocals >= fewest_reciprocals) stretches.push_back({first, &instruction});
    first = instruction.getNextNode();
    reciprocals = 0;
    untested.clear();
  }
  return stretches;
}

}  // namespace

void share_reciprocal_tests(llvm::Module& module) {
  std::vector<Stretch> stretches;
  for (llvm::Function& function : module) {
    for (llvm::BasicBlock& block : function) llvm::append_range(stretches, stretches_of(block));
  }
  for (const Stretch& stretch : stretches) run_fast_first(stretch);
}

}  // namespace accsh::jit
