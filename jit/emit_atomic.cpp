// Atomic updates: one instruction where the hardware has it, else a loop that compares and swaps.
#include "analysis/variables.hpp"
#include "jit/emitter.hpp"

namespace accsh::jit {
namespace {

using ir::Op;
using Update = llvm::AtomicRMWInst;

/// OpenACC's atomics order nothing but themselves.
constexpr llvm::AtomicOrdering relaxed = llvm::AtomicOrdering::Monotonic;

Update::BinOp instruction_for(Op op, Scalar type) {
  if (is_float(type))
    return op == Op::add ? Update::FAdd : op == Op::subtract ? Update::FSub : Update::BAD_BINOP;
  switch (op) {
    case Op::add: return Update::Add;
    case Op::subtract: return Update::Sub;
    case Op::bit_and: return Update::And;
    case Op::bit_or: return Update::Or;
    case Op::bit_xor: return Update::Xor;
    case Op::minimum: return is_signed(type) ? Update::Min : Update::UMin;
    case Op::maximum: return is_signed(type) ? Update::Max : Update::UMax;
    default: return Update::BAD_BINOP;
  }
}

/// The `x` of an update that is `previous op x` for an operation that has an instruction; else null.
ir::Expr operand_of(const ir::Atomic& stmt) {
  const ir::Node& desired = *stmt.desired;
  if (instruction_for(desired.op, desired.type) == Update::BAD_BINOP) return nullptr;
  const auto is_previous = [&](const ir::Expr& expr) {
    return expr->op == Op::read && expr->variable() == stmt.previous;
  };
  const ir::Expr& left = desired.operands[0];
  const ir::Expr& right = desired.operands[1];
  if (is_previous(left) && !analysis::mentions(right, stmt.previous)) return right;
  if (is_previous(right) && !analysis::mentions(left, stmt.previous) && desired.op != Op::subtract)
    return left;
  return nullptr;
}

}  // namespace

void Emitter::emit(const ir::Atomic& stmt) {
  const Scalar type = stmt.previous->scalar;
  ir::Access access = stmt.access;
  access.align = size_of(type);
  const Use use{access, code_.getInt64(size_of(type)), stmt.desired != nullptr};
  llvm::Value* address = checked_address(place_of(stmt.address), use);

  if (llvm::Value* is_private = is_thread_private(address)) {
    code_.when(is_private, [&] {
      assign(*stmt.previous, load(type, address, access));
      if (stmt.desired) store(type, value_of(stmt.desired), address, access);
    });
    code_.when(code_.CreateNot(is_private), [&] { update_atomically(stmt, address); });
  } else {
    update_atomically(stmt, address);
  }
}

void Emitter::update_atomically(const ir::Atomic& stmt, llvm::Value* address) {
  const Scalar type = stmt.previous->scalar;
  const auto update = [&](Update::BinOp instruction, llvm::Value* operand) {
    return code_.CreateAtomicRMW(instruction, address, operand, llvm::Align(size_of(type)), relaxed,
                                 atomic_scope());
  };
  if (!stmt.desired) {
    assign(*stmt.previous, from_bits(type, load_atomically(type, address)));
  } else if (!analysis::mentions(stmt.desired, stmt.previous)) {
    assign(*stmt.previous, from_bits(type, update(Update::Xchg, to_bits(type, value_of(stmt.desired)))));
  } else if (const ir::Expr operand = operand_of(stmt)) {
    Update::BinOp instruction = instruction_for(stmt.desired->op, type);
    llvm::Value* value = value_of(operand);
    if (instruction == Update::FSub) {  // A GPU can only add.
      instruction = Update::FAdd;
      value = code_.CreateFNeg(value);
    }
    assign(*stmt.previous, update(instruction, value));
  } else {
    swap_until_done(stmt, address);
  }
}

void Emitter::swap_until_done(const ir::Atomic& stmt, llvm::Value* address) {
  const Scalar type = stmt.previous->scalar;
  llvm::Value* first = load_atomically(type, address);
  llvm::BasicBlock* before = code_.GetInsertBlock();
  llvm::BasicBlock* attempt = code_.new_block("attempt");
  llvm::BasicBlock* done = code_.new_block("swapped");

  code_.fall_into(attempt);
  llvm::PHINode* expected = code_.CreatePHI(first->getType(), 2);
  assign(*stmt.previous, from_bits(type, expected));
  llvm::Value* outcome =
      code_.CreateAtomicCmpXchg(address, expected, to_bits(type, value_of(stmt.desired)),
                                llvm::Align(size_of(type)), relaxed, relaxed, atomic_scope());
  expected->addIncoming(first, before);
  expected->addIncoming(code_.part(outcome, 0), code_.GetInsertBlock());
  code_.CreateCondBr(code_.part(outcome, 1), done, attempt);
  code_.SetInsertPoint(done);
}

llvm::Value* Emitter::load_atomically(Scalar type, llvm::Value* address) {
  llvm::LoadInst* bits =
      code_.CreateAlignedLoad(code_.getIntNTy(8 * size_of(type)), address, llvm::Align(size_of(type)));
  bits->setAtomic(relaxed, atomic_scope());
  return bits;
}

llvm::Value* Emitter::to_bits(Scalar type, llvm::Value* value) {
  if (type == Scalar::ptr) return publish(value);
  if (!is_complex(type)) return code_.CreateBitCast(value, code_.getIntNTy(8 * size_of(type)));
  const auto half = [&](unsigned index) {
    return code_.CreateZExt(to_bits(Scalar::f32, code_.part(value, index)), code_.getInt64Ty());
  };
  llvm::Value* low = half(0);
  return code_.CreateOr(low, code_.CreateShl(half(1), 32));
}

llvm::Value* Emitter::from_bits(Scalar type, llvm::Value* bits) {
  if (type == Scalar::ptr) return look_up(bits);
  if (!is_complex(type)) return code_.CreateBitCast(bits, unit_.type_of(type));
  const auto half = [&](std::uint64_t shift) {
    return from_bits(Scalar::f32, code_.CreateTrunc(code_.CreateLShr(bits, shift), code_.getInt32Ty()));
  };
  return code_.assemble(unit_.type_of(type), {half(0), half(32)});
}

llvm::SyncScope::ID Emitter::atomic_scope() {
  if (unit_.is_gpu) return unit_.context.getOrInsertSyncScopeID("device");
  return llvm::SyncScope::System;
}

}  // namespace accsh::jit
