// <openacc.h> and <accsh.h>.
//
// Whichever device runs the regions answers to `acc_device_nvidia`, so a program that names it runs anywhere.
#include <thread>

#include "runtime/offload.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/devices.hpp"
#include "stdlib/state.hpp"
#include "support/device_type.hpp"

namespace accsh::stdlib {
namespace {

using runtime::Direction;
using runtime::LockedUnit;
using runtime::Offload;
using runtime::Queue;

// This agrees with the text in `add_types`.
enum Property : int { memory = 1, free_memory, shared_memory, name = 0x10001, vendor, driver };

LockedUnit numbered_unit(const Call& call, int number) {
  return offload(call).unit(*call.thread, number, *call.site);
}

/// For a change that lasts.
runtime::Selection& own_selection(const Call& call) {
  call.thread->selection.is_own = true;
  return call.thread->selection;
}

Queue queue_of(const Call& call, int number) { return Offload::queue(*call.thread, number, *call.site); }

/// A routine's queue is its argument at `place`, which only its `_async` form has.
Queue queue_at(const Call& call, std::size_t place) {
  return call.count > place ? Offload::queue(*call.thread, call.arguments[place].integer, *call.site)
                            : queue_sync;
}

/// Registers a routine and its `_async` form, which differ only in that argument.
template <typename Lambda, typename Result, typename... Parameters>
void add_both(Table& table, std::string_view plain, std::string_view async, Lambda routine,
              Result (Lambda::* /*types*/)(Call&, Parameters...) const) {
  table.host(plain, routine);
  table.host(async, [](Call& call, Parameters... arguments, int /*queue*/) { Lambda{}(call, arguments...); });
}
template <typename Lambda>
void add_both(Table& table, std::string_view plain, std::string_view async, Lambda routine) {
  add_both(table, plain, async, routine, &Lambda::operator());
}

/// The names that the declaration of `acc_device_t` introduces, and its text.
std::pair<std::string, std::string> device_type_declaration() {
  std::string names = "acc_device_t";
  std::string enumerators;
  for (const auto& [word, type] : device_types) {
    names += fmt::format(" acc_device_{}", word);
    enumerators += fmt::format("acc_device_{} = {}, ", word, static_cast<int>(type));
  }
  return {names, fmt::format("typedef enum {{ {}}} acc_device_t;", enumerators)};
}

void add_types(Table& table) {
  table.header("openacc.h", R"(#include <stddef.h>
#define acc_async_noval (-1)
#define acc_async_sync (-2)
#define acc_async_default (-3)
)");
  table.header("accel.h", "#include <openacc.h>\n");
  static const auto [names, text] = device_type_declaration();
  table.text(names, text);
  table.text(
      "acc_device_property_t acc_property_memory acc_property_free_memory acc_property_shared_memory_support "
      "acc_property_name acc_property_vendor acc_property_driver",
      R"(typedef enum {
  acc_property_memory = 1, acc_property_free_memory, acc_property_shared_memory_support,
  acc_property_name = 0x10001, acc_property_vendor, acc_property_driver
} acc_device_property_t;)");
}

// Devices

bool means_host(const Call& call, int type) {
  return type == type_host || (type == type_current && call.thread->selection.prefers_host);
}
bool means_device(const Call& call, int type) {
  return !means_host(call, type) &&
         (type == type_default || type == type_not_host || type == type_nvidia || type == type_current);
}

void require_known(const Call& call, int type) {
  if (means_host(call, type) || means_device(call, type)) return;
  throw Fault(Kind::device, call.site->where,
              "'{}' was given the device type {}, of which there is none; use acc_device_default",
              call.site->name, type);
}

void set_device(const Call& call, int number, int type) {
  if (type != type_none) {
    require_known(call, type);
    own_selection(call).prefers_host = means_host(call, type);
  }
  if (means_host(call, type)) return;
  offload(call).select_device(*call.thread, number, *call.site);
  call.thread->selection.is_own = true;
}

int device_count(const Call& call, int type) {
  if (means_host(call, type)) return 1;
  return means_device(call, type) ? offload(call).device_count() : 0;
}

/// Locks nothing for a device that is not there, whose properties are zero or null.
std::optional<LockedUnit> unit_of(const Call& call, int number, int type) {
  if (type == type_current) return unit(call);
  if (number < 0 || number >= device_count(call, type)) return std::nullopt;
  return means_host(call, type) ? offload(call).host_unit() : numbered_unit(call, number);
}

std::size_t number_property(const Call& call, int number, int type, int property) {
  const auto found = unit_of(call, number, type);
  if (!found) return 0;
  const runtime::Device& device = *(*found)->device;
  if (property == shared_memory) return device.shares_memory() ? 1 : 0;
  if (property == free_memory) return device.properties().free_memory;
  return property == memory ? device.properties().memory : 0;
}

Pointer text_property(const Call& call, int number, int type, int property) {
  const auto found = unit_of(call, number, type);
  if (!found || property < name || property > driver) return null_pointer;
  const runtime::DeviceProperties all = (*found)->device->properties();
  return state_of(call).intern(property == name ? all.name : property == vendor ? all.vendor : all.driver);
}

void add_devices(Table& table) {
  table.host("int acc_get_num_devices(int);", [](Call& call, int type) { return device_count(call, type); });
  table.host("int acc_get_device_type(void);", [](Call& call) -> int {
    if (call.thread->selection.prefers_host) return type_host;
    return offload(call).resolve() == runtime::DeviceChoice::gpu ? type_nvidia : type_not_host;
  });
  table.host("int acc_get_device_num(int);", [](Call& call, int type) {
    return means_device(call, type) ? offload(call).device_number(*call.thread) : 0;
  });
  table.host("void acc_set_device_type(int);", [](Call& call, int type) {
    require_known(call, type);
    own_selection(call).prefers_host = means_host(call, type);
  });
  table.host("void acc_set_device_num(int, int);",
             [](Call& call, int number, int type) { set_device(call, number, type); });
  table.define("void acc_set_device(int type) { acc_set_device_type(type); }");
  table.define("int acc_get_device(void) { return acc_get_device_type(); }");

  table.host("size_t acc_get_property(int, int, int);", [](Call& call, int number, int type, int property) {
    return number_property(call, number, type, property);
  });
  table.host("const char* acc_get_property_string(int, int, int);",
             [](Call& call, int number, int type, int property) {
               return text_property(call, number, type, property);
             });
  table.define(
      "size_t acc_get_memory(void) { return acc_get_property(0, acc_device_current, acc_property_memory); }");
  table.define(
      "size_t acc_get_free_memory(void) { return acc_get_property(0, acc_device_current, "
      "acc_property_free_memory); }");

  table.host("void acc_init(int);", [](Call& call, int type) {
    require_known(call, type);
    if (means_device(call, type)) std::ignore = unit(call);
  });
  table.host("void acc_init_device(int, int);", [](Call& call, int number, int type) {
    require_known(call, type);
    if (means_device(call, type)) std::ignore = numbered_unit(call, number);
  });
  // The data stays, as that of a `declare` could not be made again.
  table.host("void acc_shutdown(int);", [](Call& call, int /*type*/) { offload(call).finish(); });
  table.define("void acc_shutdown_device(int number, int type) { acc_shutdown(type); }");

  table.builtin(ir::Builtin::Kind::on_device, "int __accsh_on_device(void);",
                [](Call& /*call*/) { return 0; });
  table.define(R"(int acc_on_device(int type) {
  if (type == acc_device_host) return !__accsh_on_device();
  if (type == acc_device_current) return 1;
  return (type == acc_device_default || type == acc_device_not_host || type == acc_device_nvidia) &&
         __accsh_on_device();
})");
}

// Queues

/// The place in `queues` of one that has ended, or -1 if all are `acc_async_sync`. The device's number may
/// follow them.
int wait_any(const Call& call, int count, Pointer queues) {
  const auto device = [&] {
    return call.count > 2 ? numbered_unit(call, static_cast<int>(call.arguments[2].integer)) : unit(call);
  };
  for (;; std::this_thread::yield()) {
    bool is_any_waiting = false;
    for (int place = 0; place < count; ++place) {
      const Queue queue = queue_of(call, load<int>(call, queues + place * sizeof(int)));
      if (queue == queue_sync) continue;
      if (device()->device->is_done(queue)) return place;
      is_any_waiting = true;
    }
    if (!is_any_waiting) return -1;
  }
}

void add_queues(Table& table) {
  const auto wait = [](Call& call, int queue) {
    offload(call).wait(*call.thread, queue_at(call, 1), queue_of(call, queue));
  };
  const auto wait_all = [](Call& call) { offload(call).wait(*call.thread, queue_at(call, 0), std::nullopt); };
  add_both(table, "void acc_wait(int);", "void acc_wait_async(int, int);", wait);
  add_both(table, "void acc_wait_all(void);", "void acc_wait_all_async(int);", wait_all);
  table.host("void acc_async_wait(int);", wait);
  table.host("void acc_async_wait_all(void);", wait_all);
  table.host("int acc_wait_any(int, int*);",
             [](Call& call, int count, Pointer queues) { return wait_any(call, count, queues); });
  table.host("int acc_async_test(int);", [](Call& call, int queue) {
    return unit(call)->device->is_done(queue_of(call, queue)) ? 1 : 0;
  });
  table.host("int acc_async_test_all(void);",
             [](Call& call) { return unit(call)->device->is_all_done() ? 1 : 0; });

  table.host("void* acc_get_cuda_stream(int);", [](Call& call, int queue) {
    void* stream = unit(call)->device->lend_stream(queue_of(call, queue));
    return Pointer{reinterpret_cast<runtime::Address>(stream), &runtime::no_bounds};
  });
  table.refuse("acc_set_cuda_stream",
               "a queue keeps its own stream; give the library that of 'acc_get_cuda_stream'");

  table.host("int acc_get_default_async(void);",
             [](Call& call) { return static_cast<int>(call.thread->selection.default_queue); });
  table.host("void acc_set_default_async(int);", [](Call& call, int queue) {
    own_selection(call).default_queue = queue == queue_default ? 0 : queue_of(call, queue);
  });
}

void add_queues_of_other_devices(Table& table) {
  table.host("void acc_wait_device(int, int);", [](Call& call, int queue, int number) {
    numbered_unit(call, number)->wait(queue_sync, queue_of(call, queue));
  });
  table.host("void acc_wait_all_device(int);",
             [](Call& call, int number) { numbered_unit(call, number)->wait(queue_sync, std::nullopt); });
  table.host("void acc_wait_device_async(int, int, int);",
             [](Call& call, int earlier, int later, int number) {
               numbered_unit(call, number)->wait(queue_of(call, later), queue_of(call, earlier));
             });
  table.host("void acc_wait_all_device_async(int, int);", [](Call& call, int later, int number) {
    numbered_unit(call, number)->wait(queue_of(call, later), std::nullopt);
  });
  table.host("int acc_async_test_device(int, int);", [](Call& call, int queue, int number) {
    return numbered_unit(call, number)->device->is_done(queue_of(call, queue)) ? 1 : 0;
  });
  table.host("int acc_async_test_all_device(int);", [](Call& call, int number) {
    return numbered_unit(call, number)->device->is_all_done() ? 1 : 0;
  });
  table.host(
      "int acc_wait_any_device(int, int*, int);",
      [](Call& call, int count, Pointer queues, int /*number*/) { return wait_any(call, count, queues); });
}

// Data

runtime::Section section_of(const Call& call, DataAction action, Pointer host, std::size_t bytes,
                            bool finalize = false) {
  return {.site = call.site,
          .action = action,
          .base = host,
          .dimensions = {{.length = static_cast<std::int64_t>(bytes), .stride = 1}},
          .finalize = finalize,
          .is_of_routine = true};
}

template <DataAction Action>
constexpr auto enter = [](Call& call, Pointer host, std::size_t bytes) {
  const LockedUnit device = unit(call);
  device->data.enter(*call.thread, section_of(call, Action, host, bytes), queue_at(call, 2));
  return device->data.device_pointer(host);
};

template <DataAction Action, bool Finalize>
constexpr auto leave = [](Call& call, Pointer host, std::size_t bytes) {
  unit(call)->data.exit(*call.thread, section_of(call, Action, host, bytes, Finalize), queue_at(call, 2));
};

template <DataAction Action>
constexpr auto update = [](Call& call, Pointer host, std::size_t bytes) {
  unit(call)->data.update(*call.thread, section_of(call, Action, host, bytes), queue_at(call, 2));
};

template <bool Finalize>
constexpr auto detach = [](Call& call, Pointer holder) {
  unit(call)->data.exit(*call.thread, section_of(call, DataAction::detach, holder, 0, Finalize),
                        queue_at(call, 1));
};

void add_data(Table& table) {
  using enum DataAction;
  add_both(table, "void* acc_copyin(const void*, size_t);",
           "void acc_copyin_async(const void*, size_t, int);", enter<copyin>);
  add_both(table, "void* acc_create(const void*, size_t);",
           "void acc_create_async(const void*, size_t, int);", enter<create>);
  table.host("void* acc_pcopyin(const void*, size_t);", enter<copyin>);
  table.host("void* acc_present_or_copyin(const void*, size_t);", enter<copyin>);
  table.host("void* acc_pcreate(const void*, size_t);", enter<create>);
  table.host("void* acc_present_or_create(const void*, size_t);", enter<create>);

  add_both(table, "void acc_copyout(void*, size_t);", "void acc_copyout_async(void*, size_t, int);",
           leave<copyout, false>);
  add_both(table, "void acc_copyout_finalize(void*, size_t);",
           "void acc_copyout_finalize_async(void*, size_t, int);", leave<copyout, true>);
  add_both(table, "void acc_delete(const void*, size_t);", "void acc_delete_async(const void*, size_t, int);",
           leave<release, false>);
  add_both(table, "void acc_delete_finalize(const void*, size_t);",
           "void acc_delete_finalize_async(const void*, size_t, int);", leave<release, true>);

  add_both(table, "void acc_update_device(const void*, size_t);",
           "void acc_update_device_async(const void*, size_t, int);", update<update_device>);
  add_both(table, "void acc_update_self(void*, size_t);", "void acc_update_self_async(void*, size_t, int);",
           update<update_self>);
  add_both(table, "void acc_update_host(void*, size_t);", "void acc_update_host_async(void*, size_t, int);",
           update<update_self>);

  table.host("int acc_is_present(const void*, size_t);", [](Call& call, Pointer host, std::size_t bytes) {
    return unit(call)->data.is_present(host, bytes) ? 1 : 0;
  });
  table.host("void* acc_deviceptr(const void*);",
             [](Call& call, Pointer host) { return unit(call)->data.device_pointer(host); });
  table.host("void* acc_hostptr(const void*);",
             [](Call& call, Pointer device) { return unit(call)->data.host_pointer(device.address); });
}

void add_attachments(Table& table) {
  add_both(table, "void acc_attach(void*);", "void acc_attach_async(void*, int);",
           [](Call& call, Pointer holder) {
             unit(call)->data.enter(*call.thread, section_of(call, DataAction::attach, holder, 0),
                                    queue_at(call, 1));
           });
  add_both(table, "void acc_detach(void*);", "void acc_detach_async(void*, int);", detach<false>);
  add_both(table, "void acc_detach_finalize(void*);", "void acc_detach_finalize_async(void*, int);",
           detach<true>);
}

/// Between the copies on two devices, of data that the host names. It goes through the host, and at once.
void copy_between_devices(Call& call, Pointer to, Pointer from, std::size_t bytes, int to_number,
                          int from_number) {
  runtime::Thread& thread = *call.thread;
  const std::size_t mark = thread.locals.mark();
  const Pointer buffer = thread.locals.allocate(bytes, 16, nullptr);
  const auto move = [&](Direction direction, Pointer host, int number) {
    const LockedUnit device = numbered_unit(call, number);
    if (bytes != 0 && !device->data.is_present(host, bytes)) {
      throw Fault(Kind::not_present, call.site->where,
                  "'{}' was given {} bytes that are not present on device {}; map them there first",
                  call.site->name, bytes, number);
    }
    device->data.move_bytes(thread, direction, buffer, device->data.device_pointer(host), bytes, queue_sync,
                            *call.site);
  };
  move(Direction::download, from, from_number);
  move(Direction::upload, to, to_number);
  thread.locals.release(mark);
}

void add_device_memory(Table& table) {
  table.host("void* acc_malloc(size_t);",
             [](Call& call, std::size_t bytes) { return unit(call)->data.allocate(bytes, *call.site); });
  table.host("void acc_free(void*);",
             [](Call& call, Pointer device) { unit(call)->data.free(device, *call.site); });
  table.host("void acc_map_data(const void*, void*, size_t);",
             [](Call& call, Pointer host, Pointer device, std::size_t bytes) {
               unit(call)->data.map_data(*call.thread, host, device, bytes, *call.site);
             });
  table.host("void acc_unmap_data(const void*);",
             [](Call& call, Pointer host) { unit(call)->data.unmap_data(host, *call.site); });

  add_both(table, "void acc_memcpy_to_device(void*, const void*, size_t);",
           "void acc_memcpy_to_device_async(void*, const void*, size_t, int);",
           [](Call& call, Pointer to, Pointer from, std::size_t bytes) {
             unit(call)->data.move_bytes(*call.thread, Direction::upload, from, to, bytes, queue_at(call, 3),
                                         *call.site);
           });
  add_both(table, "void acc_memcpy_from_device(void*, const void*, size_t);",
           "void acc_memcpy_from_device_async(void*, const void*, size_t, int);",
           [](Call& call, Pointer to, Pointer from, std::size_t bytes) {
             unit(call)->data.move_bytes(*call.thread, Direction::download, to, from, bytes,
                                         queue_at(call, 3), *call.site);
           });
  add_both(table, "void acc_memcpy_device(void*, const void*, size_t);",
           "void acc_memcpy_device_async(void*, const void*, size_t, int);",
           [](Call& call, Pointer to, Pointer from, std::size_t bytes) {
             unit(call)->data.copy_on_device(to, from, bytes, queue_at(call, 3), *call.site);
           });
  add_both(table, "void acc_memcpy_d2d(void*, const void*, size_t, int, int);",
           "void acc_memcpy_d2d_async(void*, const void*, size_t, int, int, int);",
           [](Call& call, Pointer to, Pointer from, std::size_t bytes, int to_number, int from_number) {
             copy_between_devices(call, to, from, bytes, to_number, from_number);
           });
}

void add_extensions(Table& table) {
  table.strict_header("accsh.h",
                      "#include <openacc.h>\n#include <accsh/prefix_sums.h>\n#include <accsh/sort.h>\n");
  table.define("typedef long accsh_event;");
  table.host("void* accsh_pinned_alloc(size_t);", [](Call& call, std::size_t bytes) {
    runtime::Allocation* block = call.thread->memory().allocate_pages(bytes, call.site);
    if (block == nullptr) return null_pointer;
    unit(call)->device->pin(*block);
    return block->pointer();
  });
  table.host("accsh_event accsh_event_record(int);",
             [](Call& call, int queue) { return unit(call)->record_event(queue_of(call, queue)); });
  table.host("double accsh_event_elapsed_ms(accsh_event, accsh_event);",
             [](Call& call, std::int64_t start, std::int64_t stop) {
               return unit(call)->elapsed_ms(start, stop, *call.site);
             });
}

}  // namespace

void add_openacc(Table& table) {
  add_types(table);
  add_devices(table);
  add_queues(table);
  add_queues_of_other_devices(table);
  add_data(table);
  add_attachments(table);
  add_device_memory(table);
  add_extensions(table);
  add_adoptions(table);
}

}  // namespace accsh::stdlib
