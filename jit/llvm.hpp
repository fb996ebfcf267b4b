// The parts of LLVM that most files here need, and all that differs between the versions that we support.
// It is the folder's precompiled header.
#pragma once

#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/ModRef.h>
#include <llvm/Target/TargetMachine.h>

#include <string>

namespace accsh::jit {

#if LLVM_VERSION_MAJOR >= 21

/// A triple in the form that modules and targets take.
inline llvm::Triple triple_argument(const llvm::Triple& triple) { return triple; }

/// The barrier of a whole block that, unlike `bar.sync`, the threads of a warp may reach apart.
constexpr const char* block_barrier_intrinsic = "llvm.nvvm.barrier.cta.sync.all";

inline void mark_kernel(llvm::Function& function, unsigned lanes, unsigned workers) {
  function.setCallingConv(llvm::CallingConv::PTX_Kernel);
  function.addFnAttr("nvvm.reqntid", std::to_string(lanes) + "," + std::to_string(workers) + ",1");
}

#else

inline std::string triple_argument(const llvm::Triple& triple) { return triple.str(); }

constexpr const char* block_barrier_intrinsic = "llvm.nvvm.barrier.sync";

inline void mark_kernel(llvm::Function& function, unsigned lanes, unsigned workers) {
  llvm::LLVMContext& context = function.getContext();
  const auto annotate = [&](const char* key, unsigned value) {
    llvm::Constant* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
    function.getParent()
        ->getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, key),
                      llvm::ConstantAsMetadata::get(number)}));
  };
  annotate("kernel", 1);
  annotate("reqntidx", lanes);
  annotate("reqntidy", workers);
  annotate("reqntidz", 1);
}

#endif

}  // namespace accsh::jit
