// The heap's part of <stdlib.h>, and `alloca`.
#include "stdlib/allocation.hpp"

#include <bit>

#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

using runtime::Allocation;

Pointer pointer_or_failure(const Call& call, const Allocation* block) {
  if (block != nullptr) [[likely]]
    return block->pointer();
  if (!call.thread->in_kernel()) set_errno(call, ENOMEM);
  return null_pointer;
}

/// What a kernel allocates starts as zero, as it does on a GPU.
[[gnu::always_inline]] inline Pointer allocate_unset(const Call& call, std::uint64_t bytes,
                                                     std::uint64_t room = 0) {
  return pointer_or_failure(call,
                            call.thread->heap.allocate(bytes, call.site, call.thread->in_kernel(), room));
}

[[gnu::noinline]] void free_slowly(const Call& call, Pointer block) {
  const Allocation* object = runtime::allocation_of(block);
  const bool is_foreign = object != nullptr && object->origin == runtime::Origin::foreign && object->is_live;
  if (is_foreign && state_of(call).adoptions.free(call, block.address)) return;
  call.thread->memory().free(block, *call.site);
}

[[gnu::always_inline]] inline void free_block(const Call& call, Pointer block) {
  if (!call.thread->heap.try_free(block, call.site, call.thread->is_alone())) free_slowly(call, block);
}

/// What to set aside for a block that has outgrown its place, so that growing it step by step takes linear
/// time. The room of a large block is only addresses.
std::uint64_t room_to_grow(std::uint64_t old_bytes, std::uint64_t bytes) {
  if (bytes <= old_bytes || bytes > runtime::Memory::largest_object) return 0;
  const bool is_large = runtime::size_class::for_object(bytes, 16) > runtime::size_class::last_small;
  return is_large ? 4 * old_bytes : old_bytes + old_bytes / 2;
}

[[gnu::noinline]] Pointer move_block(const Call& call, Pointer block, std::uint64_t bytes) {
  if (is_null(block)) return allocate_unset(call, bytes);
  runtime::Memory& memory = call.thread->memory();
  const std::uint64_t old_bytes = memory.heap_allocation(block, *call.site).extent();
  Pointer moved = null_pointer;
  if (bytes != 0) {
    const std::uint64_t kept = std::min(bytes, old_bytes);
    moved = allocate_unset(call, bytes, room_to_grow(old_bytes, bytes));
    if (is_null(moved)) return moved;
    if (!block.allows(kept, false)) fail_argument(call, block, kept, false);
    if (memory.monitor != nullptr) memory.monitor->copied(moved, block, kept, nullptr);
    std::memcpy(reinterpret_cast<void*>(moved.address), reinterpret_cast<const void*>(block.address), kept);
  }
  free_block(call, block);
  return moved;
}

}  // namespace

Pointer allocate(const Call& call, std::uint64_t bytes) {
  return pointer_or_failure(call, call.thread->heap.allocate(bytes, call.site, true));
}

Pointer allocate_aligned(const Call& call, std::size_t align, std::size_t bytes) {
  if (align > runtime::Memory::largest_object) return null_pointer;
  if (align <= alignof(std::max_align_t)) return allocate_unset(call, bytes);
  return pointer_or_failure(
      call, call.thread->memory().allocate(
                {.size = bytes, .align = std::bit_ceil(align), .site = call.site, .needs_zeros = false}));
}

Pointer reallocate(const Call& call, Pointer block, std::uint64_t bytes) {
  Allocation* object = runtime::heap_object_at(block);
  if (object != nullptr && bytes != 0 &&
      call.thread->memory().resize(*object, bytes, call.site, call.thread->is_alone()))
    return block;
  return move_block(call, block, bytes);
}

Pointer duplicate(const Call& call, std::string_view text) {
  const Pointer copy = allocate_unset(call, text.size() + 1);
  if (!is_null(copy)) store_string(call, copy, text);
  return copy;
}

void add_allocation(Table& table) {
  using enum ir::Builtin::Kind;
  table.builtin(heap, "void* malloc(size_t);",
                [](Call& call, std::size_t bytes) { return allocate_unset(call, bytes); });
  table.builtin(heap, "void* calloc(size_t, size_t);", [](Call& call, std::size_t count, std::size_t size) {
    const Pointer block = allocate(call, total_bytes(count, size));
    if (runtime::Monitor* monitor = monitor_of(call)) monitor->written(block, block.bounds->size, *call.site);
    return block;
  });
  table.host("void* realloc(void*, size_t);",
             [](Call& call, Pointer block, std::size_t bytes) { return reallocate(call, block, bytes); });
  table.host("void* reallocarray(void*, size_t, size_t);",
             [](Call& call, Pointer block, std::size_t count, std::size_t size) {
               return reallocate(call, block, total_bytes(count, size));
             });
  table.builtin(heap, "void free(void*);", [](Call& call, Pointer block) { free_block(call, block); });
  table.host("void* aligned_alloc(size_t, size_t);", [](Call& call, std::size_t align, std::size_t bytes) {
    return allocate_aligned(call, align, bytes);
  });
  table.host("int posix_memalign(void**, size_t, size_t);",
             [](Call& call, Pointer cell, std::size_t align, std::size_t bytes) {
               if (!std::has_single_bit(align) || align < sizeof(void*)) return EINVAL;
               const Pointer block = allocate_aligned(call, align, bytes);
               if (is_null(block)) return ENOMEM;
               store_pointer(call, cell, block);
               return 0;
             });
  table.hidden("__accsh_alloca", [](Call& call, std::int64_t bytes) {
    return call.thread->locals.allocate(static_cast<std::uint64_t>(bytes), alignof(std::max_align_t),
                                        call.site);
  });
  table.define("void* memalign(size_t align, size_t bytes) { return aligned_alloc(align, bytes); }");
  table.define("void* valloc(size_t bytes) { return aligned_alloc(4096, bytes); }");
  table.borrow_pointers("posix_memalign");
}

}  // namespace accsh::stdlib
