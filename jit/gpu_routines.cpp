#include "jit/gpu_routines.hpp"

#include <fmt/core.h>

#include <array>
#include <cstddef>
#include <utility>

#include "runtime/gpu_abi.hpp"

namespace accsh::jit {
namespace {

namespace abi = runtime::gpu;

/// Puts a number in the place of each `$name`. A member of the `Context` stands for its offset.
std::string with_numbers(std::string text) {
  static_assert(offsetof(abi::FaultRecord, values) == 48 && sizeof(abi::TableEntry) == 32);
  constexpr std::array<std::pair<std::string_view, std::uint64_t>, 11> numbers{{
      {"$fault_claim", offsetof(abi::Context, fault_claim)},
      {"$fault_record", offsetof(abi::Context, fault_record)},
      {"$exact_mask", offsetof(abi::Context, exact_mask)},
      {"$exact", offsetof(abi::Context, exact)},
      {"$ranges", offsetof(abi::Context, ranges)},
      {"$range_count", offsetof(abi::Context, range_count)},
      {"$calls_capacity", offsetof(abi::Context, calls_capacity)},
      {"$calls_used", offsetof(abi::Context, calls_used)},
      {"$calls", offsetof(abi::Context, calls)},
      {"$hash_multiplier", abi::hash_multiplier},
      {"$margin", abi::margin},
  }};
  for (const auto& [name, number] : numbers) {
    for (std::size_t at = text.find(name); at != std::string::npos; at = text.find(name, at)) {
      text.replace(at, name.size(), std::to_string(number));
    }
  }
  return text;
}

// A trap would end CUDA for the whole process, so a thread that faults says so and exits.
constexpr std::string_view faults = R"(
declare void @llvm.nvvm.membar.sys()

define i1 @accsh_claim_fault(ptr addrspace(1) %context) alwaysinline nounwind {
  %claim = getelementptr i8, ptr addrspace(1) %context, i64 $fault_claim
  %before = atomicrmw xchg ptr addrspace(1) %claim, i64 1 syncscope("device") monotonic
  %is_first = icmp eq i64 %before, 0
  ret i1 %is_first
}

define void @accsh_exit() alwaysinline noreturn nounwind {
  call void asm sideeffect "exit;", ""()
  unreachable
}

define void @accsh_report_fault(ptr addrspace(1) %context, i64 %site, i64 %offset, i64 %bytes, i64 %base,
    i64 %size) alwaysinline nounwind {
  %record_member = getelementptr i8, ptr addrspace(1) %context, i64 $fault_record
  %record = load ptr addrspace(1), ptr addrspace(1) %record_member
  %address = add i64 %base, %offset
  %with_site = insertvalue [5 x i64] poison, i64 %site, 0
  %with_address = insertvalue [5 x i64] %with_site, i64 %address, 1
  %with_bytes = insertvalue [5 x i64] %with_address, i64 %bytes, 2
  %with_base = insertvalue [5 x i64] %with_bytes, i64 %base, 3
  %facts = insertvalue [5 x i64] %with_base, i64 %size, 4
  %after_flag = getelementptr i64, ptr addrspace(1) %record, i64 1
  store [5 x i64] %facts, ptr addrspace(1) %after_flag
  call void @llvm.nvvm.membar.sys()
  store volatile i64 1, ptr addrspace(1) %record
  ret void
}

define void @accsh_fail(ptr addrspace(1) %context, i64 %site, i64 %offset, i64 %bytes, i64 %base, i64 %size)
    cold noinline noreturn nounwind {
  %is_first = call i1 @accsh_claim_fault(ptr addrspace(1) %context)
  br i1 %is_first, label %report, label %leave
report:
  call void @accsh_report_fault(ptr addrspace(1) %context, i64 %site, i64 %offset, i64 %bytes, i64 %base, i64 %size)
  br label %leave
leave:
  call void @accsh_exit()
  unreachable
}

define void @accsh_exit_if_faulted(ptr addrspace(1) %context) alwaysinline nounwind {
  %claim = getelementptr i8, ptr addrspace(1) %context, i64 $fault_claim
  %state = load volatile i64, ptr addrspace(1) %claim
  %is_clear = icmp eq i64 %state, 0
  br i1 %is_clear, label %stay, label %leave
stay:
  ret void
leave:
  call void @accsh_exit()
  unreachable
}
)";

constexpr std::string_view recorded_calls = R"(
; Gives null if the buffer is full.
define ptr addrspace(1) @accsh_reserve_record(ptr addrspace(1) %context, i64 %bytes) nounwind {
  %used_member = getelementptr i8, ptr addrspace(1) %context, i64 $calls_used
  %start = atomicrmw add ptr addrspace(1) %used_member, i64 %bytes syncscope("device") monotonic
  %capacity_member = getelementptr i8, ptr addrspace(1) %context, i64 $calls_capacity
  %capacity = load i64, ptr addrspace(1) %capacity_member
  %buffer_member = getelementptr i8, ptr addrspace(1) %context, i64 $calls
  %buffer = load ptr addrspace(1), ptr addrspace(1) %buffer_member
  %stop = add i64 %start, %bytes
  %fits = icmp ule i64 %stop, %capacity
  %place = getelementptr i8, ptr addrspace(1) %buffer, i64 %start
  %record = select i1 %fits, ptr addrspace(1) %place, ptr addrspace(1) null
  ret ptr addrspace(1) %record
}

; Up to and with the first zero, or to the end of the bounds.
define i64 @accsh_string_bytes(ptr %string, i64 %base, i64 %size) noinline nounwind {
entry:
  %address = ptrtoint ptr %string to i64
  %start = sub i64 %address, %base
  br label %test
test:
  %count = phi i64 [ 0, %entry ], [ %more, %read ]
  %offset = add i64 %start, %count
  %is_inside = icmp ult i64 %offset, %size
  br i1 %is_inside, label %read, label %done
read:
  %place = getelementptr i8, ptr %string, i64 %count
  %byte = load i8, ptr %place
  %more = add i64 %count, 1
  %is_last = icmp eq i8 %byte, 0
  br i1 %is_last, label %done, label %test
done:
  %bytes = phi i64 [ %count, %test ], [ %more, %read ]
  ret i64 %bytes
}
)";

// A link is the next link, then the base and size of an object that has `%margin` bytes of its own on each
// side.
constexpr std::string_view own_objects = R"(
define { i64, i64 } @accsh_find_own(ptr %chain, i64 %address, i64 %margin, { i64, i64 } %otherwise)
    nounwind willreturn memory(read) {
entry:
  br label %test
test:
  %link = phi ptr [ %chain, %entry ], [ %next, %compare ]
  %is_end = icmp eq ptr %link, null
  br i1 %is_end, label %missing, label %compare
compare:
  %next = load ptr, ptr %link
  %extent_member = getelementptr i64, ptr %link, i64 1
  %extent = load { i64, i64 }, ptr %extent_member
  %base = extractvalue { i64, i64 } %extent, 0
  %size = extractvalue { i64, i64 } %extent, 1
  %low = sub i64 %base, %margin
  %distance = sub i64 %address, %low
  %margins = shl i64 %margin, 1
  %span = add i64 %size, %margins
  %is_near = icmp ult i64 %distance, %span
  br i1 %is_near, label %found, label %test
found:
  ret { i64, i64 } %extent
missing:
  ret { i64, i64 } %otherwise
}
)";

// The tables do not change while a kernel runs.
constexpr std::string_view look_up = R"(
!0 = !{}
!1 = !{!"branch_weights", i32 2000, i32 1}

define internal i64 @accsh_word(ptr addrspace(1) %record, i64 %offset) alwaysinline nounwind {
  %member = getelementptr i8, ptr addrspace(1) %record, i64 %offset
  %word = load i64, ptr addrspace(1) %member, !invariant.load !0
  ret i64 %word
}

define internal ptr addrspace(1) @accsh_table_entry(ptr addrspace(1) %context, i64 %member, i64 %index)
    alwaysinline nounwind {
  %address = call i64 @accsh_word(ptr addrspace(1) %context, i64 %member)
  %table = inttoptr i64 %address to ptr addrspace(1)
  %entry = getelementptr [4 x i64], ptr addrspace(1) %table, i64 %index
  ret ptr addrspace(1) %entry
}

define internal { i64, i64 } @accsh_extent(i64 %base, i64 %size) alwaysinline nounwind {
  %with_base = insertvalue { i64, i64 } poison, i64 %base, 0
  %extent = insertvalue { i64, i64 } %with_base, i64 %size, 1
  ret { i64, i64 } %extent
}

define internal { i64, i64 } @accsh_search(ptr addrspace(1) %context, i64 %address, i64 %hash)
    noinline nounwind willreturn memory(none) {
start:
  %mask = call i64 @accsh_word(ptr addrspace(1) %context, i64 $exact_mask)
  %count = call i64 @accsh_word(ptr addrspace(1) %context, i64 $range_count)
  br label %probe
probe:
  %step = phi i64 [ %hash, %start ], [ %next_step, %collision ]
  %index = and i64 %step, %mask
  %slot = call ptr addrspace(1) @accsh_table_entry(ptr addrspace(1) %context, i64 $exact, i64 %index)
  %key = call i64 @accsh_word(ptr addrspace(1) %slot, i64 0)
  %is_empty = icmp eq i64 %key, 0
  br i1 %is_empty, label %bisect, label %collision
collision:
  %next_step = add i64 %step, 1
  %is_same = icmp eq i64 %key, %address
  br i1 %is_same, label %found, label %probe
bisect:  ; Keys before `low` are not above the address, and those from `high` on are.
  %low = phi i64 [ 0, %probe ], [ %next_low, %halve ]
  %high = phi i64 [ %count, %probe ], [ %next_high, %halve ]
  %is_open = icmp ult i64 %low, %high
  br i1 %is_open, label %halve, label %settled
halve:
  %sum = add i64 %low, %high
  %middle = lshr i64 %sum, 1
  %tried = call ptr addrspace(1) @accsh_table_entry(ptr addrspace(1) %context, i64 $ranges, i64 %middle)
  %tried_key = call i64 @accsh_word(ptr addrspace(1) %tried, i64 0)
  %is_above = icmp ugt i64 %tried_key, %address
  %after_middle = add i64 %middle, 1
  %next_low = select i1 %is_above, i64 %low, i64 %after_middle
  %next_high = select i1 %is_above, i64 %middle, i64 %high
  br label %bisect
settled:
  %has_candidate = icmp ne i64 %low, 0
  br i1 %has_candidate, label %candidate, label %missing
candidate:
  %last = sub i64 %low, 1
  %range = call ptr addrspace(1) @accsh_table_entry(ptr addrspace(1) %context, i64 $ranges, i64 %last)
  %range_base = call i64 @accsh_word(ptr addrspace(1) %range, i64 8)
  %range_size = call i64 @accsh_word(ptr addrspace(1) %range, i64 16)
  %range_end = add i64 %range_base, %range_size
  %reach = add i64 %range_end, $margin
  %is_near = icmp ule i64 %address, %reach
  br i1 %is_near, label %found, label %missing
found:
  %entry = phi ptr addrspace(1) [ %slot, %collision ], [ %range, %candidate ]
  %base = call i64 @accsh_word(ptr addrspace(1) %entry, i64 8)
  %size = call i64 @accsh_word(ptr addrspace(1) %entry, i64 16)
  %extent = call { i64, i64 } @accsh_extent(i64 %base, i64 %size)
  ret { i64, i64 } %extent
missing:
  ret { i64, i64 } zeroinitializer
}

define { i64, i64 } @accsh_look_up(ptr addrspace(1) %context, i64 %address) alwaysinline nounwind {
first:
  %mask = call i64 @accsh_word(ptr addrspace(1) %context, i64 $exact_mask)
  %product = mul i64 %address, $hash_multiplier
  %hash = lshr i64 %product, 32
  %index = and i64 %hash, %mask
  %slot = call ptr addrspace(1) @accsh_table_entry(ptr addrspace(1) %context, i64 $exact, i64 %index)
  %pair = load <2 x i64>, ptr addrspace(1) %slot, align 16, !invariant.load !0
  %key = extractelement <2 x i64> %pair, i32 0
  %slot_base = extractelement <2 x i64> %pair, i32 1
  %slot_size = call i64 @accsh_word(ptr addrspace(1) %slot, i64 16)
  %is_same = icmp eq i64 %key, %address
  br i1 %is_same, label %done, label %search, !prof !1
search:
  %searched = call { i64, i64 } @accsh_search(ptr addrspace(1) %context, i64 %address, i64 %hash)
  %searched_base = extractvalue { i64, i64 } %searched, 0
  %searched_size = extractvalue { i64, i64 } %searched, 1
  br label %done
done:
  %base = phi i64 [ %slot_base, %first ], [ %searched_base, %search ]
  %size = phi i64 [ %slot_size, %first ], [ %searched_size, %search ]
  %extent = call { i64, i64 } @accsh_extent(i64 %base, i64 %size)
  ret { i64, i64 } %extent
}
)";

/// A copy as `memmove`, and a fill, of bytes that are aligned to units of `bits`.
std::string block_moves(int bits) {
  return fmt::format(R"(
define void @accsh_copy_{0}(ptr %to, ptr %from, i64 %bytes) alwaysinline nounwind {{
entry:
  %count = udiv i64 %bytes, {1}
  %last = sub i64 %count, 1
  %goes_down = icmp ugt ptr %to, %from
  br label %test
test:
  %done = phi i64 [ 0, %entry ], [ %more, %move ]
  %is_finished = icmp eq i64 %done, %count
  br i1 %is_finished, label %finished, label %move
move:
  %from_end = sub i64 %last, %done
  %index = select i1 %goes_down, i64 %from_end, i64 %done
  %source = getelementptr i{0}, ptr %from, i64 %index
  %target = getelementptr i{0}, ptr %to, i64 %index
  %unit = load i{0}, ptr %source
  store i{0} %unit, ptr %target
  %more = add i64 %done, 1
  br label %test
finished:
  ret void
}}

define void @accsh_fill_{0}(ptr %to, i64 %byte, i64 %bytes) alwaysinline nounwind {{
entry:
  %count = udiv i64 %bytes, {1}
  %repeated = mul i64 %byte, u0x0101010101010101
  %pattern = bitcast i64 %repeated to <{2} x i{0}>
  %unit = extractelement <{2} x i{0}> %pattern, i32 0
  br label %test
test:
  %done = phi i64 [ 0, %entry ], [ %more, %move ]
  %is_finished = icmp eq i64 %done, %count
  br i1 %is_finished, label %finished, label %move
move:
  %target = getelementptr i{0}, ptr %to, i64 %done
  store i{0} %unit, ptr %target
  %more = add i64 %done, 1
  br label %test
finished:
  ret void
}}
)",
                     bits, bits / 8, 64 / bits);
}

}  // namespace

std::string early_gpu_routines() {
  return with_numbers(fmt::format("{}{}{}", faults, recorded_calls, own_objects));
}

std::string late_gpu_routines() {
  return with_numbers(fmt::format("{}{}{}{}", look_up, block_moves(8), block_moves(32), block_moves(64)));
}

}  // namespace accsh::jit
