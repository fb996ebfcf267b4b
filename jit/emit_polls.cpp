// Where code polls the alarm. Without `Options::polls`, only host code does, and only where it may spin.
//
// An innermost counted loop is cut into strips, with polls only between them, so it is vectorised and
// unrolled as ever, and a short one never polls. Any other loop polls once a turn.
#include "ir/build.hpp"
#include "ir/cycles.hpp"
#include "jit/emitter.hpp"

namespace accsh::jit {

void Emitter::poll_after(const Work& work) {
  spend(work.amount);
  poll();
}

void Emitter::poll_before(const ir::Call& call) {
  if (!unit_.costs || call.builtin != nullptr) return;
  if (const Work work = unit_.costs->of(call); !work.is_bounded) poll_after(work);
}

void Emitter::poll_at(const ir::Label& label) {
  if (!unit_.costs && !unit_.is_kernel) {
    if (!repeating_labels_) repeating_labels_ = ir::repeating_labels(*definition_.code);
    if (repeating_labels_->contains(label.number)) poll();
  }
  if (unit_.costs && unit_.costs->repeats(label)) poll_after(unit_.costs->of(*definition_.code));
}

void Emitter::poll_in(const ir::Loop& loop) {
  if (!unit_.costs && !unit_.is_kernel && ir::may_spin(loop)) poll();
  if (unit_.costs && ir::constant_of(loop.condition) != 0) poll_after(unit_.costs->of_turn(loop));
}

void Emitter::emit_paced(const ir::For& loop, llvm::Value* end, llvm::Value* step, llvm::BasicBlock* after) {
  if (!unit_.costs || unit_.costs->of(loop).is_bounded) {
    emit_turns(loop, end, step, {after, after}, [] {});
    return;
  }
  const Work turn = unit_.costs->of_turn(loop);
  if (!turn.is_bounded) {
    emit_turns(loop, end, step, {after, after}, [&] { poll_after(turn); });
    return;
  }
  const auto intrinsic = [&](llvm::Intrinsic::ID name, llvm::Value* left, llvm::Value* right) {
    return code_.CreateBinaryIntrinsic(name, left, right);
  };
  constexpr std::uint64_t longest_step = INT64_MAX / work_between_polls;
  llvm::Value* length = code_.CreateMul(intrinsic(llvm::Intrinsic::umin, step, code_.getInt64(longest_step)),
                                        code_.getInt64(work_between_polls / turn.amount));
  const Location where = where_;
  llvm::BasicBlock* strip = code_.new_block("strip");
  llvm::BasicBlock* between = code_.new_block("between");
  llvm::BasicBlock* more = code_.new_block("more");

  code_.fall_into(strip);
  llvm::Value* strip_end = intrinsic(llvm::Intrinsic::smin, end,
                                     intrinsic(llvm::Intrinsic::sadd_sat, read(*loop.counter), length));
  emit_turns(loop, strip_end, step, {between, after}, [&] { spend(turn.amount); });
  code_.SetInsertPoint(between);
  code_.CreateCondBr(code_.CreateICmpSLT(strip_end, end), more, after);
  code_.SetInsertPoint(more);
  where_ = where;
  poll();
  code_.CreateBr(strip);
}

}  // namespace accsh::jit
