// The calls of <omp.h> about devices. OpenMP numbers the host after the devices, and names a device in each
// call.
#include "runtime/offload.hpp"
#include "stdlib/devices.hpp"

namespace accsh::stdlib {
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
  table.define("int omp_get_num_devices(void) { return acc_get_num_devices(acc_device_not_host); }");
  table.define("int omp_get_initial_device(void) { return omp_get_num_devices(); }");
  table.define("int omp_is_initial_device(void) { return !__accsh_on_device(); }");
  table.host("int omp_get_default_device(void);", [](Call& call) { return default_device(call); });
  table.host("void omp_set_default_device(int);", [](Call& call, int number) { swap_device(call, number); });
  table.host("int __accsh_swap_default_device(int);",
             [](Call& call, int number) { return swap_device(call, number); });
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

}  // namespace

void add_openmp_devices(Table& table) {
  add_choice(table);
  add_target_memory(table);
}

}  // namespace accsh::stdlib
