// The allocators of <omp.h>. All take from the heap, so a handle needs only to say an alignment.
#include "stdlib/allocation.hpp"
#include "stdlib/openmp/parts.hpp"

namespace accsh::stdlib::openmp {
namespace {

void add_allocator_types(Table& table) {
  table.define("typedef unsigned long omp_uintptr_t;");
  table.text(
      "omp_memspace_handle_t omp_default_mem_space omp_large_cap_mem_space omp_const_mem_space "
      "omp_high_bw_mem_space omp_low_lat_mem_space",
      "typedef enum : long { omp_default_mem_space, omp_large_cap_mem_space, omp_const_mem_space, "
      "omp_high_bw_mem_space, omp_low_lat_mem_space } omp_memspace_handle_t;");
  table.text(
      "omp_allocator_handle_t omp_null_allocator omp_default_mem_alloc omp_large_cap_mem_alloc "
      "omp_const_mem_alloc omp_high_bw_mem_alloc omp_low_lat_mem_alloc omp_cgroup_mem_alloc "
      "omp_pteam_mem_alloc omp_thread_mem_alloc",
      "typedef enum : long { omp_null_allocator, omp_default_mem_alloc, omp_large_cap_mem_alloc, "
      "omp_const_mem_alloc, omp_high_bw_mem_alloc, omp_low_lat_mem_alloc, omp_cgroup_mem_alloc, "
      "omp_pteam_mem_alloc, omp_thread_mem_alloc } omp_allocator_handle_t;");
  table.text(
      "omp_alloctrait_key_t omp_atk_sync_hint omp_atk_alignment omp_atk_access omp_atk_pool_size "
      "omp_atk_fallback omp_atk_fb_data omp_atk_pinned omp_atk_partition",
      "typedef enum { omp_atk_sync_hint = 1, omp_atk_alignment, omp_atk_access, omp_atk_pool_size, "
      "omp_atk_fallback, omp_atk_fb_data, omp_atk_pinned, omp_atk_partition } omp_alloctrait_key_t;");
  table.text(
      "omp_alloctrait_value_t omp_atv_default omp_atv_false omp_atv_true omp_atv_contended "
      "omp_atv_uncontended omp_atv_serialized omp_atv_sequential omp_atv_private omp_atv_all omp_atv_thread "
      "omp_atv_pteam omp_atv_cgroup omp_atv_default_mem_fb omp_atv_null_fb omp_atv_abort_fb "
      "omp_atv_allocator_fb omp_atv_environment omp_atv_nearest omp_atv_blocked omp_atv_interleaved",
      "typedef enum : long { omp_atv_default = -1, omp_atv_false, omp_atv_true, omp_atv_contended = 3, "
      "omp_atv_uncontended, omp_atv_serialized, omp_atv_sequential = 5, omp_atv_private, omp_atv_all, "
      "omp_atv_thread, omp_atv_pteam, omp_atv_cgroup, omp_atv_default_mem_fb, omp_atv_null_fb, "
      "omp_atv_abort_fb, omp_atv_allocator_fb, omp_atv_environment, omp_atv_nearest, omp_atv_blocked, "
      "omp_atv_interleaved } omp_alloctrait_value_t;");
  // One text, as `uses_allocators` calls the function for a program that names only the type. A pool that
  // could refuse, and pinned memory, are not to be had.
  static_assert(first_own_allocator == 256);
  table.text("omp_alloctrait_t omp_init_allocator",
             R"(typedef struct { omp_alloctrait_key_t key; omp_uintptr_t value; } omp_alloctrait_t;
omp_allocator_handle_t omp_init_allocator(omp_memspace_handle_t space, int count, const omp_alloctrait_t* traits) {
  omp_uintptr_t align = 1;
  int has_pool = 0, has_fallback = 0;
  for (int k = 0; k < count; k++) {
    omp_uintptr_t value = traits[k].value;
    if (value == (omp_uintptr_t)omp_atv_default) continue;
    if (traits[k].key == omp_atk_alignment) align = value;
    if (traits[k].key == omp_atk_pool_size) has_pool = 1;
    if (traits[k].key == omp_atk_fallback) has_fallback = value != omp_atv_default_mem_fb;
    if (traits[k].key == omp_atk_pinned && value == omp_atv_true) return omp_null_allocator;
  }
  if (align == 0 || (align & (align - 1)) || align > 1 << 30 || (has_pool && has_fallback)) return omp_null_allocator;
  return 256 + align;
})");
}

}  // namespace

void add_allocators(Table& table) {
  using enum ir::Builtin::Kind;
  add_allocator_types(table);
  table.define("void omp_destroy_allocator(omp_allocator_handle_t allocator) {}");
  table.host("void omp_set_default_allocator(omp_allocator_handle_t);", [](Call& call, std::int64_t handle) {
    settings_of(call).default_allocator = static_cast<int>(handle);
  });
  table.builtin(setting, "int __accsh_default_allocator(void);",
                [](Call& call) { return settings_of(call).default_allocator.load(); });
  table.define(
      "omp_allocator_handle_t omp_get_default_allocator(void) { return __accsh_default_allocator(); }");
  table.hidden(ir::team_call::check_allocator, [](Call& call, std::int64_t handle) {
    if (handle > first_own_allocator + own_allocator_alignment)
      throw Fault(Kind::unsupported, call.site->where,
                  "an allocator aligns a variable to at most {} bytes; use 'align', or 'omp_alloc'",
                  own_allocator_alignment);
  });

  // A device's heap has no alignments. There a block lies within a larger one, after its distance from that
  // one's start.
  table.builtin(
      heap, "void* __accsh_host_alloc(size_t, size_t);",
      [](Call& call, std::size_t align, std::size_t bytes) { return allocate_aligned(call, align, bytes); });
  table.define(R"(void* omp_aligned_alloc(size_t align, size_t bytes, omp_allocator_handle_t allocator) {
  if (allocator == omp_null_allocator) allocator = omp_get_default_allocator();
  if (allocator > 256 && allocator - 256 > align) align = allocator - 256;
  if (align < 16) align = 16;
  if (bytes == 0 || bytes + align < bytes) return 0;
  if (!__accsh_on_device()) return __accsh_host_alloc(align, bytes);
  char* whole = malloc(bytes + align);
  if (!whole) return 0;
  size_t distance = align - (size_t)whole % align;
  ((size_t*)(whole + distance))[-1] = distance;
  return whole + distance;
})");
  table.define(R"(void omp_free(void* block, omp_allocator_handle_t allocator) {
  if (block) free(__accsh_on_device() ? (char*)block - ((size_t*)block)[-1] : block);
})");
  table.define(
      R"(void* omp_aligned_calloc(size_t align, size_t count, size_t size, omp_allocator_handle_t allocator) {
  void* block = size != 0 && count > (size_t)-1 / size ? 0 : omp_aligned_alloc(align, count * size, allocator);
  return block ? memset(block, 0, count * size) : 0;
})");
  table.define(
      "void* omp_alloc(size_t bytes, omp_allocator_handle_t allocator) { return omp_aligned_alloc(1, bytes, "
      "allocator); }");
  table.define(
      "void* omp_calloc(size_t count, size_t size, omp_allocator_handle_t allocator) { return "
      "omp_aligned_calloc(1, count, size, allocator); }");
  table.define(
      R"(void* omp_realloc(void* block, size_t bytes, omp_allocator_handle_t allocator, omp_allocator_handle_t earlier) {
  void* aligned = omp_alloc(bytes, allocator == omp_null_allocator ? earlier : allocator);
  if (!block || (!aligned && bytes != 0)) return aligned;
  void* resized = realloc(block, bytes);
  if (resized) memcpy(aligned, resized, bytes);
  free(resized);
  return aligned;
})");
}

}  // namespace accsh::stdlib::openmp
