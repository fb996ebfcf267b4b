// Where a GPU thread stands among the others, and how it waits for them and trades values with them.
#include <llvm/IR/InlineAsm.h>
#include <array>

#include "jit/gpu_emitter.hpp"

namespace accsh::jit {
namespace {

constexpr std::uint32_t warp_size = 32;

}  // namespace

llvm::Value* GpuEmitter::thread_index(const char* dimension, std::uint32_t count) {
  if (count == 1) return code_.getInt32(0);
  llvm::CallInst* index =
      code_.call(fmt::format("llvm.nvvm.read.ptx.sreg.tid.{}", dimension), code_.getInt32Ty(), {});
  index->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, count)});
  return index;
}

llvm::Value* GpuEmitter::thread_number() {
  const KernelVariant& shape = gpu_.kernel.variant;
  llvm::Value* first = code_.CreateMul(thread_index("y", shape.workers), code_.getInt32(shape.lanes));
  return code_.CreateAdd(first, thread_index("x", shape.lanes));
}

llvm::Value* GpuEmitter::query(ir::Query what) {
  // In the order of `Query`.
  constexpr std::array registers{"ctaid.x", "ctaid.y", "ctaid.z", "nctaid.x", "nctaid.y", "nctaid.z"};
  llvm::Value* answer = nullptr;
  if (what == ir::Query::worker) {
    answer = thread_index("y", gpu_.kernel.variant.workers);
  } else if (what == ir::Query::lane) {
    answer = thread_index("x", gpu_.kernel.variant.lanes);
  } else {
    const char* name = registers.at(static_cast<std::size_t>(what));
    answer = code_.call(fmt::format("llvm.nvvm.read.ptx.sreg.{}", name), code_.getInt32Ty(), {});
  }
  return code_.CreateZExt(answer, code_.getInt64Ty());
}

void GpuEmitter::fence() { code_.call("llvm.nvvm.membar.gl", code_.getVoidTy(), {}); }

void GpuEmitter::collective(const ir::Stmt& stmt) {
  if (const auto* wait = stmt.as<ir::Barrier>()) {
    barrier(wait->threads);
    return;
  }
  if (const auto* product = stmt.as<ir::MatrixMultiply>()) return multiply_matrices(*product);
  std::vector<ir::Variable*> received;
  if (const auto* trade = stmt.as<ir::Shuffle>()) {
    assign(*trade->result, shuffle(value_of(trade->value), *trade));
    received = {trade->result};
  } else {
    broadcast(*stmt.as<ir::Broadcast>());
    received = stmt.as<ir::Broadcast>()->variables;
  }
  // What comes from a thread that has exited may be anything, and no check could trust its bounds.
  if (llvm::any_of(received, [](const ir::Variable* variable) { return variable->scalar == Scalar::ptr; })) {
    code_.call("accsh_exit_if_faulted", code_.getVoidTy(), {context_});
  }
}

/// The lanes of this thread's warp that belong to its group.
llvm::Value* GpuEmitter::group_mask(std::uint32_t threads) {
  llvm::Value* first = code_.CreateAnd(thread_number(), (warp_size - 1) & ~(threads - 1));
  return code_.CreateShl(code_.getInt32(~0U >> (warp_size - threads)), first);
}

void GpuEmitter::barrier(std::uint32_t threads) {
  if (threads == 0) {
    code_.call(block_barrier_intrinsic, code_.getVoidTy(), {code_.getInt32(0)});
  } else if (threads > 1) {
    code_.call("llvm.nvvm.bar.warp.sync", code_.getVoidTy(), {group_mask(threads)});
  }
}

/// The instruction moves 32 bits, so anything else is taken apart or widened.
llvm::Value* GpuEmitter::shuffle(llvm::Value* value, const ir::Shuffle& stmt) {
  llvm::Type* type = value->getType();
  if (stmt.threads == 1) return value;
  if (type->isStructTy()) {
    auto parts = code_.parts(value);
    for (llvm::Value*& part : parts) part = shuffle(part, stmt);
    return code_.assemble(type, parts);
  }
  llvm::Value* source = code_.getInt32(stmt.butterfly);
  if (stmt.rotation != 0)
    source =
        code_.CreateAnd(code_.CreateAdd(thread_number(), code_.getInt32(stmt.rotation)), stmt.threads - 1);
  const auto move = [&](llvm::Value* bits) {
    const char* name = stmt.butterfly != 0 ? "llvm.nvvm.shfl.sync.bfly.i32" : "llvm.nvvm.shfl.sync.idx.i32";
    const std::uint32_t segments = (warp_size - stmt.threads) << 8 | (warp_size - 1);  // PTX ISA, shfl.sync.
    llvm::Value* moved =
        code_.call(name, code_.getInt32Ty(),
                   {group_mask(stmt.threads), code_.CreateZExtOrTrunc(bits, code_.getInt32Ty()), source,
                    code_.getInt32(segments)});
    return code_.CreateZExtOrTrunc(moved, bits->getType());
  };
  const auto width = static_cast<unsigned>(unit_.module.getDataLayout().getTypeSizeInBits(type));
  llvm::Value* bits = code_.CreateBitOrPointerCast(value, code_.getIntNTy(width));
  llvm::Value* result = move(bits);
  if (width > 32) result = code_.CreateOr(result, code_.CreateShl(move(code_.CreateLShr(bits, 32)), 32));
  return code_.CreateBitOrPointerCast(result, type);
}

/// Before sm_90 the instruction takes half of the rows. LLVM 19 has no intrinsic for the whole.
void GpuEmitter::multiply_matrices(const ir::MatrixMultiply& stmt) {
  const bool is_whole = gpu_.architecture >= 90;
  const char* text = is_whole
                         ? "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
                           "{$0, $1, $2, $3}, {$4, $5}, {$6}, {$7, $8, $9, $10};"
                         : "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {$0, $1}, {$4}, {$6}, {$7, $8};\n"
                           "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {$2, $3}, {$5}, {$6}, {$9, $10};";
  Values operands{value_of(stmt.left[0]), value_of(stmt.left[1]), value_of(stmt.right)};
  for (const ir::Expr& addend : stmt.addends) operands.push_back(value_of(addend));
  llvm::Type* real = code_.getDoubleTy();
  auto* type = llvm::FunctionType::get(llvm::StructType::get(real, real, real, real),
                                       std::vector(operands.size(), real), false);
  llvm::CallInst* sums =
      code_.CreateCall(llvm::InlineAsm::get(type, text, "=d,=d,=d,=d,d,d,d,d,d,d,d", false), operands);
  sums->setConvergent();
  sums->setDoesNotAccessMemory();
  for (const auto [result, sum] : llvm::zip(stmt.results, code_.parts(sums))) assign(*result, sum);
}

void GpuEmitter::broadcast(const ir::Broadcast& stmt) {
  const llvm::DataLayout& layout = unit_.module.getDataLayout();
  Values slots;
  for (const ir::Variable* variable : stmt.variables) {
    slots.push_back(gpu_.add_shared(layout.getTypeAllocSize(unit_.type_of(variable->scalar)), 8));
  }
  barrier(0);  // A slow thread may still be reading what the last round left.
  code_.when(code_.CreateIsNull(thread_number()), [&] {
    for (const auto [variable, slot] : llvm::zip(stmt.variables, slots))
      code_.CreateStore(read(*variable), slot);
  });
  barrier(0);
  for (const auto [variable, slot] : llvm::zip(stmt.variables, slots)) {
    assign(*variable, code_.CreateLoad(unit_.type_of(variable->scalar), slot));
  }
}

}  // namespace accsh::jit
