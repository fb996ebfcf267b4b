// The calls of <omp.h> about devices. OpenMP numbers the host after the devices, and names a device in each
// call.
#include "stdlib/devices.hpp"
#include "runtime/offload.hpp"
#include "stdlib/openmp/parts.hpp"

namespace accsh::stdlib::openmp {
namespace {

int default_device(const Call& call) {
  return call.thread->selection.prefers_host ? offload(call).device_count()
                                             : offload(call).device_number(*call.thread);
}

/// Gives the default device that it replaces.
int swap_device(const Call& call, std::int64_t number) {
  const int previous = default_device(call);
  const bool is_host = number == -1 || number == offload(call).device_count();
  if (!is_host) offload(call).select_device(*call.thread, number, *call.site);
  call.thread->selection.prefers_host = is_host;
  return previous;
}

void add_choice(Table& table) {
  constexpr auto setting = ir::Builtin::Kind::setting;
  table.builtin(setting, "int omp_get_num_devices(void);",
                [](Call& call) { return offload(call).device_count(); });
  table.define(
      "int omp_get_device_num(void) { return __accsh_on_device() ? omp_get_default_device() : "
      "omp_get_initial_device(); }");
  table.text("omp_initial_device omp_invalid_device",
             "enum { omp_initial_device = -1, omp_invalid_device = -4 };");
  table.hidden(ir::team_call::require_shared_memory,
               [](Call& call) { settings_of(call).shares_memory = true; });
  table.define("int omp_get_initial_device(void) { return omp_get_num_devices(); }");
  table.define("int omp_is_initial_device(void) { return !__accsh_on_device(); }");
  table.builtin(setting, "int omp_get_default_device(void);",
                [](Call& call) { return default_device(call); });
  table.host("void omp_set_default_device(int);", [](Call& call, int number) { swap_device(call, number); });
  // Where memory is shared, all that the routines below allocate and look up is the host's.
  table.host("int __accsh_swap_default_device(int);", [](Call& call, int number) {
    return swap_device(call, settings_of(call).shares_memory ? -1 : number);
  });
  table.host("int omp_target_is_accessible(const void*, size_t, int);", [](Call& call, Pointer /*data*/,
                                                                           std::size_t /*bytes*/,
                                                                           int number) {
    return settings_of(call).shares_memory || number == -1 || number == offload(call).device_count() ? 1 : 0;
  });
  table.hidden(ir::directive_call::swap_device,
               [](Call& call, std::int64_t number) -> std::int64_t { return swap_device(call, number); });
}

void add_target_memory(Table& table) {
  table.define(R"(void* omp_target_alloc(size_t bytes, int number) {
  int previous = __accsh_swap_default_device(number);
  void* block = acc_malloc(bytes);
  omp_set_default_device(previous);
  return block;
})");
  table.define(R"(void omp_target_free(void* block, int number) {
  int previous = __accsh_swap_default_device(number);
  acc_free(block);
  omp_set_default_device(previous);
})");
  table.define(R"(void* omp_get_mapped_ptr(const void* host, int number) {
  int previous = __accsh_swap_default_device(number);
  void* device = acc_deviceptr(host);
  omp_set_default_device(previous);
  return device;
})");
  table.define(
      "int omp_target_is_present(const void* host, int number) { return omp_get_mapped_ptr(host, number) != "
      "0; }");
  table.define(
      R"(int omp_target_memcpy(void* to, const void* from, size_t bytes, size_t to_offset, size_t from_offset,
                      int to_number, int from_number) {
  char* target = (char*)to + to_offset;
  const char* source = (const char*)from + from_offset;
  int host = omp_get_initial_device();
  if (to_number != from_number && to_number != host && from_number != host) {
    char between[bytes + 1];
    return omp_target_memcpy(between, source, bytes, 0, 0, host, from_number) ||
           omp_target_memcpy(target, between, bytes, 0, 0, to_number, host);
  }
  int previous = __accsh_swap_default_device(to_number == host ? from_number : to_number);
  if (to_number == from_number) acc_memcpy_device(target, source, bytes);
  else if (to_number == host) acc_memcpy_from_device(target, source, bytes);
  else acc_memcpy_to_device(target, source, bytes);
  omp_set_default_device(previous);
  return 0;
})");
  table.define(
      R"(int omp_target_associate_ptr(const void* host, const void* device, size_t bytes, size_t offset, int number) {
  int previous = __accsh_swap_default_device(number);
  acc_map_data(host, (char*)device + offset, bytes);
  omp_set_default_device(previous);
  return 0;
})");
  table.define(R"(int omp_target_disassociate_ptr(const void* host, int number) {
  int previous = __accsh_swap_default_device(number);
  acc_unmap_data(host);
  omp_set_default_device(previous);
  return 0;
})");
}

void add_rectangles_and_tasks(Table& table) {
  table.define(
      R"(int omp_target_memcpy_rect(void* to, const void* from, size_t size, int rank, const size_t* volume,
    const size_t* to_offsets, const size_t* from_offsets, const size_t* to_shape, const size_t* from_shape, int to_number, int from_number) {
  if (!to && !from) return 2147483647;
  if (rank < 1) return 1;
  if (rank == 1) return omp_target_memcpy(to, from, *volume * size, *to_offsets * size, *from_offsets * size, to_number, from_number);
  size_t to_row = size, from_row = size;
  for (int k = 1; k < rank; k++) to_row *= to_shape[k], from_row *= from_shape[k];
  for (size_t row = 0; row < *volume; row++) {
    omp_target_memcpy_rect((char*)to + (*to_offsets + row) * to_row, (const char*)from + (*from_offsets + row) * from_row, size,
        rank - 1, volume + 1, to_offsets + 1, from_offsets + 1, to_shape + 1, from_shape + 1, to_number, from_number);
  }
  return 0;
})");
  table.define(
      R"(int omp_target_memcpy_async(void* to, const void* from, size_t bytes, size_t to_offset, size_t from_offset,
    int to_number, int from_number, int count, omp_depend_t* objects) {
  __accsh_await_objects(count, objects);
  return omp_target_memcpy(to, from, bytes, to_offset, from_offset, to_number, from_number);
})");
  table.define(
      R"(int omp_target_memcpy_rect_async(void* to, const void* from, size_t size, int rank, const size_t* volume,
    const size_t* to_offsets, const size_t* from_offsets, const size_t* to_shape, const size_t* from_shape, int to_number,
    int from_number, int count, omp_depend_t* objects) {
  __accsh_await_objects(count, objects);
  return omp_target_memcpy_rect(to, from, size, rank, volume, to_offsets, from_offsets, to_shape, from_shape, to_number, from_number);
})");
  // Nothing is given up, which OpenMP reports by a result that is not zero.
  table.text("omp_pause_resource_t omp_pause_soft omp_pause_hard",
             "typedef enum { omp_pause_soft = 1, omp_pause_hard } omp_pause_resource_t;");
  table.define("int omp_pause_resource(omp_pause_resource_t kind, int number) { return -1; }");
  table.define("int omp_pause_resource_all(omp_pause_resource_t kind) { return -1; }");
}

}  // namespace

void add_devices(Table& table) {
  add_rectangles_and_tasks(table);
  add_choice(table);
  add_target_memory(table);
}

}  // namespace accsh::stdlib::openmp
