// `malloc`, `calloc` and `free` in a GPU thread, on the heap that runtime/gpu_abi.hpp lays down.
#include "jit/gpu_heap.hpp"

#include <fmt/core.h>

#include <cstddef>

#include "jit/gpu_emitter.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::jit {

// A slot is known by its first granule, counted from 1, so that 0 is none. That granule's word is the
// complement of the slot's size class while it is allocated, and the next slot of its stack while it is free.
// The top of a stack counts its changes in its high half, so a thread that read an older top cannot win.
std::string gpu_heap_routines() {
  namespace heap = runtime::gpu::heap;
  return fmt::format(
      R"(
declare void @llvm.nvvm.membar.gl()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define internal ptr addrspace(1) @accsh_ledger_word(ptr addrspace(1) %context, i64 %index) alwaysinline nounwind {{
  %member = getelementptr i8, ptr addrspace(1) %context, i64 {ledger}
  %ledger = load ptr addrspace(1), ptr addrspace(1) %member
  %word = getelementptr i64, ptr addrspace(1) %ledger, i64 %index
  ret ptr addrspace(1) %word
}}

define internal ptr addrspace(1) @accsh_slot_word(ptr addrspace(1) %context, i64 %slot) alwaysinline nounwind {{
  %index = add i64 %slot, {before_first_granule_word}
  %word = call ptr addrspace(1) @accsh_ledger_word(ptr addrspace(1) %context, i64 %index)
  ret ptr addrspace(1) %word
}}

; The top of the stack that lies `%distance` on from this thread's own.
define internal ptr addrspace(1) @accsh_stack(ptr addrspace(1) %context, i64 %class, i32 %distance)
    alwaysinline nounwind {{
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %spread = mul i32 %block, 257
  %own = add i32 %spread, %lane
  %moved = add i32 %own, %distance
  %list32 = urem i32 %moved, {lists}
  %list = zext i32 %list32 to i64
  %of_class = mul i64 %class, {lists}
  %of_list = add i64 %of_class, %list
  %index = add i64 %of_list, 1
  %top = call ptr addrspace(1) @accsh_ledger_word(ptr addrspace(1) %context, i64 %index)
  ret ptr addrspace(1) %top
}}

define internal i1 @accsh_replace_top(ptr addrspace(1) %stack, i64 %top, i64 %slot) alwaysinline nounwind {{
  %filled = or i64 %top, 4294967295
  %counted = add i64 %filled, 1
  %low = and i64 %slot, 4294967295
  %new = or i64 %counted, %low
  %outcome = cmpxchg ptr addrspace(1) %stack, i64 %top, i64 %new syncscope("device") monotonic monotonic
  %has_won = extractvalue {{ i64, i1 }} %outcome, 1
  ret i1 %has_won
}}

define internal i64 @accsh_pop(ptr addrspace(1) %context, i64 %class, i32 %distance) nounwind {{
entry:
  %stack = call ptr addrspace(1) @accsh_stack(ptr addrspace(1) %context, i64 %class, i32 %distance)
  br label %attempt
attempt:
  %top = load volatile i64, ptr addrspace(1) %stack
  %slot = and i64 %top, 4294967295
  %is_empty = icmp eq i64 %slot, 0
  br i1 %is_empty, label %done, label %take
take:
  call void @llvm.nvvm.membar.gl()
  %word = call ptr addrspace(1) @accsh_slot_word(ptr addrspace(1) %context, i64 %slot)
  %next = load volatile i64, ptr addrspace(1) %word
  %has_won = call i1 @accsh_replace_top(ptr addrspace(1) %stack, i64 %top, i64 %next)
  br i1 %has_won, label %done, label %attempt
done:
  ret i64 %slot
}}

; A slot that was never used. A request that plainly cannot be met uses up nothing.
define internal i64 @accsh_cut(ptr addrspace(1) %context, i64 %class) nounwind {{
entry:
  %count = shl i64 1, %class
  %last_start = sub i64 {granules}, %count
  %counter = call ptr addrspace(1) @accsh_ledger_word(ptr addrspace(1) %context, i64 0)
  %seen = load volatile i64, ptr addrspace(1) %counter
  %may_fit = icmp ule i64 %seen, %last_start
  br i1 %may_fit, label %take, label %none
take:
  %start = atomicrmw add ptr addrspace(1) %counter, i64 %count syncscope("device") monotonic
  %fits = icmp ule i64 %start, %last_start
  %first = add i64 %start, 1
  %slot = select i1 %fits, i64 %first, i64 0
  ret i64 %slot
none:
  ret i64 0
}}

define internal i64 @accsh_find_slot(ptr addrspace(1) %context, i64 %class) nounwind {{
entry:
  %own = call i64 @accsh_pop(ptr addrspace(1) %context, i64 %class, i32 0)
  %has_own = icmp ne i64 %own, 0
  br i1 %has_own, label %done, label %cut
cut:
  %new = call i64 @accsh_cut(ptr addrspace(1) %context, i64 %class)
  %has_new = icmp ne i64 %new, 0
  br i1 %has_new, label %done, label %search
search:
  %distance = phi i32 [ 1, %cut ], [ %further, %search ]
  %other = call i64 @accsh_pop(ptr addrspace(1) %context, i64 %class, i32 %distance)
  %further = add i32 %distance, 1
  %has_other = icmp ne i64 %other, 0
  %is_last = icmp eq i32 %further, {lists}
  %ends = or i1 %has_other, %is_last
  br i1 %ends, label %done, label %search
done:
  %slot = phi i64 [ %own, %entry ], [ %new, %cut ], [ %other, %search ]
  ret i64 %slot
}}

; Gives the address of zeroed memory, or 0.
define i64 @accsh_allocate(ptr addrspace(1) %context, i64 %bytes) noinline nounwind {{
entry:
  %is_possible = icmp ule i64 %bytes, {bytes}
  br i1 %is_possible, label %classify, label %none
classify:
  %class = phi i64 [ 0, %entry ], [ %larger, %classify ]
  %larger = add i64 %class, 1
  %capacity = shl i64 {granule_bytes}, %class
  %is_enough = icmp uge i64 %capacity, %bytes
  br i1 %is_enough, label %find, label %classify
find:
  %slot = call i64 @accsh_find_slot(ptr addrspace(1) %context, i64 %class)
  %is_found = icmp ne i64 %slot, 0
  br i1 %is_found, label %mark, label %none
mark:
  %word = call ptr addrspace(1) @accsh_slot_word(ptr addrspace(1) %context, i64 %slot)
  %state = xor i64 %class, -1
  store volatile i64 %state, ptr addrspace(1) %word
  %member = getelementptr i8, ptr addrspace(1) %context, i64 {heap}
  %heap = load ptr addrspace(1), ptr addrspace(1) %member
  %granule = sub i64 %slot, 1
  %start = getelementptr [{granule_bytes} x i8], ptr addrspace(1) %heap, i64 %granule
  br label %clear
clear:
  %cleared = phi i64 [ 0, %mark ], [ %more, %clear ]
  %place = getelementptr i8, ptr addrspace(1) %start, i64 %cleared
  store volatile <2 x i64> zeroinitializer, ptr addrspace(1) %place, align 16
  %more = add i64 %cleared, 16
  %is_clear = icmp uge i64 %more, %bytes
  br i1 %is_clear, label %done, label %clear
done:
  %address = ptrtoint ptr addrspace(1) %start to i64
  ret i64 %address
none:
  ret i64 0
}}

; Gives false unless the address is null, or that of a slot that is allocated.
define i1 @accsh_release(ptr addrspace(1) %context, i64 %address) noinline nounwind {{
entry:
  %member = getelementptr i8, ptr addrspace(1) %context, i64 {heap}
  %heap = load i64, ptr addrspace(1) %member
  %offset = sub i64 %address, %heap
  %stray_bits = and i64 %offset, {not_a_granule}
  %is_granule = icmp eq i64 %stray_bits, 0
  br i1 %is_granule, label %claim, label %refuse
claim:
  %granule = udiv i64 %offset, {granule_bytes}
  %slot = add i64 %granule, 1
  %word = call ptr addrspace(1) @accsh_slot_word(ptr addrspace(1) %context, i64 %slot)
  %state = atomicrmw umin ptr addrspace(1) %word, i64 {granules} syncscope("device") monotonic
  %was_allocated = icmp slt i64 %state, 0
  br i1 %was_allocated, label %choose, label %refuse
choose:
  %class = xor i64 %state, -1
  %stack = call ptr addrspace(1) @accsh_stack(ptr addrspace(1) %context, i64 %class, i32 0)
  br label %attempt
attempt:
  %top = load volatile i64, ptr addrspace(1) %stack
  %next = and i64 %top, 4294967295
  store volatile i64 %next, ptr addrspace(1) %word
  call void @llvm.nvvm.membar.gl()
  %has_won = call i1 @accsh_replace_top(ptr addrspace(1) %stack, i64 %top, i64 %slot)
  br i1 %has_won, label %done, label %attempt
done:
  ret i1 true
refuse:
  %is_null = icmp eq i64 %address, 0
  ret i1 %is_null
}}
)",
      fmt::arg("heap", offsetof(runtime::gpu::Context, heap)),
      fmt::arg("ledger", offsetof(runtime::gpu::Context, ledger)), fmt::arg("bytes", heap::bytes),
      fmt::arg("granules", heap::granules), fmt::arg("granule_bytes", heap::granule_bytes),
      fmt::arg("not_a_granule", ~static_cast<std::int64_t>(heap::bytes - heap::granule_bytes)),
      fmt::arg("lists", heap::lists), fmt::arg("before_first_granule_word", heap::first_granule_word - 1));
}

llvm::Value* GpuEmitter::call_heap(const ir::Call& call, const Values& arguments) {
  gpu_.code.uses_heap = true;
  if (is_free(call)) {
    llvm::Value* is_freed = code_.call("accsh_release", code_.getInt1Ty(),
                                       {context_, code_.as_integer(code_.part(arguments[0], 0))});
    const Site site{
        call.site->where,
        "'free' was given memory that is already freed, or that did not come from 'malloc' in a kernel"};
    fail_if(code_.CreateNot(is_freed), [&] { fail_with(Kind::bad_free, site); });
    end_freed_pointers(call.arguments[0], arguments[0]);
    return nullptr;
  }
  llvm::Value* bytes = arguments[0];
  if (call.builtin->name == "calloc") {
    // Either factor alone may be too large, but the product of these cannot wrap.
    const auto limited = [&](llvm::Value* factor) {
      return code_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, factor,
                                         code_.getInt64(runtime::gpu::heap::bytes + 1));
    };
    bytes = code_.CreateMul(limited(arguments[0]), limited(arguments[1]));
  }
  llvm::Value* address = code_.call("accsh_allocate", code_.getInt64Ty(), {context_, bytes});
  return pointer_to(code_.CreateIntToPtr(address, code_.getPtrTy()),
                    code_.CreateSelect(code_.CreateIsNull(address), address, bytes));
}

}  // namespace accsh::jit
