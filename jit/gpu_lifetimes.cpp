// A GPU thread's pointers carry their extent, so those that it holds in registers are marked where it ends.
#include "analysis/variables.hpp"
#include "ir/walk.hpp"
#include "jit/gpu_emitter.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::jit {

bool GpuEmitter::is_free(const ir::Call& call) {
  return call.builtin != nullptr && call.builtin->kind == ir::Builtin::Kind::heap &&
         call.builtin->name == "free";
}

void GpuEmitter::find_freeable_pointers() {
  const auto frees = [](const ir::Stmt& stmt) {
    return stmt.is<ir::Call>() && is_free(*stmt.as<ir::Call>());
  };
  if (!ir::any_stmt(*definition_.code, frees)) return;
  for (const ir::Variable* variable : analysis::mentioned(*definition_.code)) {
    if (variable->scalar != Scalar::ptr || variable->in_memory()) continue;
    if (variable->storage == ir::Storage::argument)
      code_.CreateStore(kernel_argument(*variable), slot_of(*variable));
    freeable_.insert(variable);
  }
}

llvm::Value* GpuEmitter::ended_if(llvm::Value* has_ended, llvm::Value* pointer, std::uint64_t mark) {
  return code_.assemble(
      unit_.type_of(Scalar::ptr),
      {code_.part(pointer, 0), code_.CreateSelect(has_ended, code_.getInt64(mark), code_.part(pointer, 1)),
       code_.CreateSelect(has_ended, code_.getInt64(0), code_.part(pointer, 2))});
}

void GpuEmitter::end_freed_pointers(const ir::Expr& operand, llvm::Value* freed) {
  llvm::Value* address = code_.as_integer(code_.part(freed, 0));
  for (const ir::Variable* variable : freeable_) {
    llvm::Value* pointer = code_.CreateLoad(freed->getType(), slot_of(*variable));
    // A pointer that was looked up has the whole heap for its extent, which tells nothing of its block.
    llvm::Value* is_same = code_.CreateAnd(
        code_.CreateICmpEQ(code_.part(pointer, 1), address),
        code_.CreateICmpULT(code_.part(pointer, 2), code_.getInt64(runtime::gpu::heap::bytes)));
    if (operand->op == ir::Op::read && operand->variable() == variable) is_same = code_.getTrue();
    code_.CreateStore(
        ended_if(code_.CreateAnd(is_same, code_.CreateIsNotNull(address)), pointer, runtime::gpu::freed_base),
        slot_of(*variable));
  }
}

llvm::Value* GpuEmitter::as_result(llvm::Value* pointer) {
  llvm::Value* is_own = code_.getFalse();
  for (const ir::Variable* object : definition_.objects) {
    if (object->storage == ir::Storage::shared || !unit_.closure.escapes(*object)) continue;
    is_own = code_.CreateOr(code_.CreateICmpEQ(code_.part(pointer, 1), code_.part(address_of(*object), 1)),
                            is_own);
  }
  return ended_if(code_.CreateAnd(code_.CreateIsNotNull(code_.part(pointer, 1)), is_own), pointer,
                  runtime::gpu::ended_local_base);
}

}  // namespace accsh::jit
