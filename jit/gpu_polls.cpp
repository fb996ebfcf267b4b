// How a kernel learns that it is to stop, at three prices:
//
// - A thread counts its work down in a register, its fuel.
// - When that runs out, it reads the fault claim in device memory, and leaves if any thread has made it.
// - About once a millisecond, one such thread of the whole GPU reads the alarm in host memory.
//
// The thread that finds the alarm raised records a fault like any other, so nothing traps, and no barrier
// waits for the threads that have left.
#include <cstddef>

#include "jit/gpu_emitter.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::jit {
namespace {

using runtime::gpu::Context;

constexpr llvm::Align word_align = llvm::Align::Of<std::uint64_t>();

/// The GPU's clock counts nanoseconds; without these bits it counts about milliseconds.
constexpr std::uint64_t fine_clock_bits = 20;

/// One gang in so many starts with no fuel, so that a grid of very many short gangs polls too.
constexpr std::uint64_t gangs_for_each_poll = 64;

}  // namespace

void GpuEmitter::begin_polling() {
  leave_if_claimed(false);
  llvm::Value* gang = code_.CreateAdd(query(ir::Query::gang_x), query(ir::Query::gang_y));
  llvm::Value* is_chosen = code_.CreateICmpEQ(code_.CreateURem(gang, code_.getInt64(gangs_for_each_poll)),
                                              code_.getInt64(gangs_for_each_poll - 1));
  fuel_ = code_.new_slot(code_.getInt64Ty());
  code_.CreateStore(code_.CreateSelect(is_chosen, code_.getInt64(0), code_.getInt64(work_between_polls)),
                    fuel_);
  poll();
}

void GpuEmitter::spend(std::uint64_t work) {
  code_.CreateStore(code_.CreateSub(code_.CreateLoad(code_.getInt64Ty(), fuel_), code_.getInt64(work)),
                    fuel_);
}

void GpuEmitter::poll() {
  code_.rarely(code_.CreateICmpSLE(code_.CreateLoad(code_.getInt64Ty(), fuel_), code_.getInt64(0)), [&] {
    code_.CreateStore(code_.getInt64(work_between_polls), fuel_);
    leave_if_claimed(true);
    look_at_alarm();
  });
}

/// Every thread begins with a read that need not be fresh, since all would queue at one bank of the L2 cache.
/// Writing the claim again brings the multiprocessor's own cache up to date for them.
void GpuEmitter::leave_if_claimed(bool is_fresh) {
  llvm::Value* claim = code_.at(context_, offsetof(Context, fault_claim));
  fail_if(code_.CreateIsNotNull(code_.CreateAlignedLoad(code_.getInt64Ty(), claim, word_align, is_fresh)),
          [&] {
            if (is_fresh) code_.CreateAlignedStore(code_.getInt64(1), claim, word_align);
            code_.call("accsh_exit", code_.getVoidTy(), {});
          });
}

void GpuEmitter::look_at_alarm() {
  llvm::Type* word = code_.getInt64Ty();
  llvm::Value* now =
      code_.CreateLShr(code_.call("llvm.nvvm.read.ptx.sreg.globaltimer", word, {}), fine_clock_bits);
  llvm::Value* last_look = code_.at(context_, offsetof(Context, last_look));
  code_.when(code_.CreateICmpNE(code_.CreateAlignedLoad(word, last_look, word_align, true), now), [&] {
    llvm::Value* before = code_.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, last_look, now, word_align,
                                                llvm::AtomicOrdering::Monotonic, atomic_scope());
    code_.when(code_.CreateICmpNE(before, now), [&] {
      llvm::Value* alarm = code_.CreateAlignedLoad(context_->getType(),
                                                   code_.at(context_, offsetof(Context, alarm)), word_align);
      fail_if(code_.CreateIsNotNull(code_.CreateLoad(code_.getInt32Ty(), alarm, true)),
              [&] { fail_with(Kind::interrupted, {where_, {}}); });
    });
  });
}

}  // namespace accsh::jit
