#include "tests/simt/emulator.hpp"

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "support/diagnostic.hpp"
#include "tests/runtime/ferry_stand_in.hpp"
#include "tests/runtime/recorded_graph.hpp"
#include "tests/simt/grid.hpp"

namespace accsh::simt {
namespace {

namespace cuda = runtime::cuda;
using cuda::DevicePointer;
using cuda::Result;
using runtime::testing::RecordedGraph;
using Clock = std::chrono::steady_clock;

constexpr Result invalid_value = 1;
constexpr Result invalid_image = 218;
constexpr Result invalid_handle = 400;
constexpr Result already_pinned = 712;
constexpr Result launch_failed = 719;
constexpr int gpu_count = 2;
constexpr unsigned most_threads = 1024;

std::uint64_t seed() {
  const char* text = std::getenv("ACCSH_SIMT_SEED");
  return text != nullptr ? std::strtoull(text, nullptr, 10) : 1;
}

/// The contexts that this thread has pushed. Each is the memory of its GPU.
std::vector<DeviceMemory*>& contexts() {
  thread_local std::vector<DeviceMemory*> pushed;
  return pushed;
}

struct Device {
  std::mutex mutex;
  std::array<DeviceMemory, gpu_count> memories;  ///< Each with the host memory that was allocated for it.
  std::map<std::uint64_t, Range> pinned;         ///< By end.
  Translator translator{thread_hooks()};
  std::mt19937_64 random{seed()};
  std::string last_error;
  std::size_t stack_bytes = 1024;

  DeviceMemory& memory() { return contexts().empty() ? memories[0] : *contexts().back(); }

  /// A stream holds the context that it was made in.
  bool owns(cuda::Stream stream) {
    return stream == nullptr || *static_cast<DeviceMemory**>(stream) == &memory();
  }

  Result fail(Result result, std::string what) {
    last_error = "the emulator found: " + std::move(what);
    return result;
  }
};

/// The driver's functions take no handle, so like real GPUs these belong to the process.
Device& the_device() {
  static Device& device = *new Device;
  return device;
}

template <typename Action>
Result with_device(Action action) {
  Device& device = the_device();
  const std::scoped_lock lock(device.mutex);
  return action(device);
}

template <typename T, typename U>
Result answer(T* place, U value) {
  *place = static_cast<T>(value);
  return cuda::success;
}

constexpr auto succeed = [](auto...) { return cuda::success; };

void* bytes_at(DevicePointer address) { return reinterpret_cast<void*>(address); }

/// A transfer, given its ends that are on the device.
Result move_bytes(std::initializer_list<DevicePointer> ends, std::size_t bytes, auto move) {
  return with_device([&](Device& device) {
    for (const DevicePointer end : ends) {
      if (bytes == 0 || device.memory().holds(end, bytes)) continue;
      return device.fail(invalid_value,
                         fmt::format("the {} bytes at {:#x} are no device memory", bytes, end));
    }
    move();
    return cuda::success;
  });
}

Result allocate(DevicePointer* address, std::size_t bytes) {
  return with_device([&](Device& device) {
    *address = device.memory().allocate(bytes);
    return *address != 0 ? cuda::success : device.fail(cuda::out_of_memory, "no room");
  });
}

Result release(DevicePointer address) {
  return with_device([&](Device& device) {
    return device.memory().free(address) ? cuda::success
                                         : device.fail(invalid_value, "a bad address to free");
  });
}

Result pin(void* address, std::size_t bytes, unsigned /*flags*/) {
  return with_device([&](Device& device) {
    const Range range{jit::number_of(address), bytes};
    const auto next = device.pinned.upper_bound(range.start);
    if (next != device.pinned.end() && next->second.start < range.start + bytes) return already_pinned;
    device.pinned.emplace(range.start + bytes, range);
    return cuda::success;
  });
}

Result unpin(void* address) {
  return with_device([&](Device& device) {
    const auto found = device.pinned.upper_bound(jit::number_of(address));
    if (found == device.pinned.end() || found->second.start != jit::number_of(address)) return invalid_value;
    device.pinned.erase(found);
    return cuda::success;
  });
}

Result run_ferry(Device& device, const runtime::gpu::Crossing& crossing, std::uint64_t warps) {
  if (warps < crossing.count) return device.fail(launch_failed, "the ferry has too few warps");
  for (const auto& [host, on_device, bytes] : runtime::testing::parcels_of(crossing)) {
    const auto pinned = device.pinned.upper_bound(host);
    if (pinned == device.pinned.end() || !pinned->second.holds(host, bytes) ||
        !device.memory().holds(on_device, bytes) || (host - on_device) % 16 != 0) {
      return device.fail(launch_failed,
                         fmt::format("the ferry cannot move the {} bytes at {:#x}", bytes, host));
    }
  }
  runtime::testing::cross(crossing);
  return cuda::success;
}

Result attribute_of_device(int* value, int attribute, int /*device*/) {
  switch (attribute) {
    case cuda::multiprocessor_count: return answer(value, 3);
    case cuda::threads_per_multiprocessor: return answer(value, 2 * most_threads);
    case cuda::blocks_per_multiprocessor: return answer(value, 32);
    case cuda::capability_major: return answer(value, 9);
    case cuda::capability_minor: return answer(value, 0);
    case cuda::reaches_pinned_at_host_address: return answer(value, 1);
    default: return invalid_value;
  }
}

Result load_module(cuda::Module* module, const void* image, unsigned /*count*/, int* /*options*/,
                   void** /*values*/) {
  if (runtime::testing::is_ferry(image)) return answer(module, new Kernel{.name = "accsh_ferry"});
  return with_device([&](Device& device) {
    try {
      return answer(module, device.translator.translate(static_cast<const char*>(image)).release());
    } catch (const Fault& fault) {
      return device.fail(invalid_image, fault.what());
    }
  });
}

Result launch(cuda::Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
              unsigned block_y, unsigned block_z, unsigned /*shared_bytes*/, cuda::Stream stream,
              void** parameters, void** /*extra*/) {
  return with_device([&](Device& device) {
    const auto within = [](std::uint64_t count, std::uint64_t most) { return count >= 1 && count <= most; };
    if (!within(grid_x, INT32_MAX) || !within(grid_y, UINT16_MAX) || !within(grid_z, UINT16_MAX) ||
        !within(std::uint64_t{block_x} * block_y, most_threads) || block_z != 1) {
      return device.fail(invalid_value, fmt::format("no GPU runs {}x{}x{} blocks of {}x{}x{} threads", grid_x,
                                                    grid_y, grid_z, block_x, block_y, block_z));
    }
    const Kernel& kernel = *static_cast<const Kernel*>(function);
    if (!device.owns(stream)) return device.fail(invalid_handle, "a launch on another GPU's stream");
    if (kernel.run == nullptr) {
      return run_ferry(device, *static_cast<const runtime::gpu::Crossing*>(parameters[0]),
                       std::uint64_t{grid_x} * block_y);
    }
    const void* block = kernel.parameter_bytes != 0 ? parameters[0] : *static_cast<void**>(parameters[0]);
    std::string error =
        run_grid({kernel, {grid_x, grid_y, grid_z}, block_x, block_y, block}, device.memory(), device.random);
    return error.empty() ? cuda::success : device.fail(launch_failed, std::move(error));
  });
}

Clock::time_point& time_of(cuda::Event event) { return *static_cast<Clock::time_point*>(event); }

constexpr runtime::CudaDriver table{
    .init = succeed,
    .version = [](int* version) { return answer(version, 13000); },
    .error_text =
        [](Result, const char** text) {
          return with_device([&](Device& device) { return answer(text, device.last_error.c_str()); });
        },

    .device_count = [](int* count) { return answer(count, gpu_count); },
    .device = [](int* device,
                 int ordinal) { return ordinal < gpu_count ? answer(device, ordinal) : invalid_value; },
    .device_name =
        [](char* name, int capacity, int) {
          std::snprintf(name, static_cast<std::size_t>(capacity), "SIMT emulator");
          return cuda::success;
        },
    .device_attribute = attribute_of_device,

    .retain_context =
        [](cuda::Context* context, int ordinal) {
          return with_device([&](Device& device) { return answer(context, &device.memories.at(ordinal)); });
        },
    .release_context = succeed,
    .push_context =
        [](cuda::Context context) {
          contexts().push_back(static_cast<DeviceMemory*>(context));
          return cuda::success;
        },
    .pop_context =
        [](cuda::Context*) {
          contexts().pop_back();
          return cuda::success;
        },
    .get_limit =
        [](std::size_t* value, int) {
          return with_device([&](Device& device) { return answer(value, device.stack_bytes); });
        },
    .set_limit =
        [](int, std::size_t value) {
          return with_device([&](Device& device) { return answer(&device.stack_bytes, value); });
        },

    .memory_info =
        [](std::size_t* free, std::size_t* total) {
          *total = DeviceMemory::capacity;
          return with_device([&](Device& device) { return answer(free, device.memory().available()); });
        },
    .allocate = allocate,
    .free = release,
    .allocate_host =
        [](void** address, std::size_t bytes, unsigned) {
          DevicePointer start = 0;
          const Result result = allocate(&start, bytes);
          *address = bytes_at(start);
          return result;
        },
    .free_host = [](void* address) { return release(jit::number_of(address)); },
    .pin = pin,
    .unpin = unpin,

    .upload =
        [](DevicePointer to, const void* from, std::size_t bytes, cuda::Stream) {
          return move_bytes({to}, bytes, [&] { std::memcpy(bytes_at(to), from, bytes); });
        },
    .download =
        [](void* to, DevicePointer from, std::size_t bytes, cuda::Stream) {
          return move_bytes({from}, bytes, [&] { std::memcpy(to, bytes_at(from), bytes); });
        },
    .copy =
        [](DevicePointer to, DevicePointer from, std::size_t bytes, cuda::Stream) {
          return move_bytes({to, from}, bytes, [&] { std::memmove(bytes_at(to), bytes_at(from), bytes); });
        },
    .fill =
        [](DevicePointer to, unsigned char byte, std::size_t bytes, cuda::Stream) {
          return move_bytes({to}, bytes, [&] { std::memset(bytes_at(to), byte, bytes); });
        },

    .create_stream =
        [](cuda::Stream* stream, unsigned) {
          return with_device(
              [&](Device& device) { return answer(stream, new DeviceMemory*(&device.memory())); });
        },
    .destroy_stream =
        [](cuda::Stream stream) {
          delete static_cast<DeviceMemory**>(stream);
          return cuda::success;
        },
    .wait_stream = succeed,
    .query_stream = succeed,
    .stream_after = succeed,

    .create_event = [](cuda::Event* event, unsigned) { return answer(event, new Clock::time_point); },
    .destroy_event =
        [](cuda::Event event) {
          delete &time_of(event);
          return cuda::success;
        },
    .record_event = [](cuda::Event event, cuda::Stream) { return answer(&time_of(event), Clock::now()); },
    .wait_event = succeed,
    .elapsed_ms =
        [](float* milliseconds, cuda::Event start, cuda::Event stop) {
          return answer(milliseconds,
                        std::chrono::duration<float, std::milli>(time_of(stop) - time_of(start)).count());
        },

    .load_module = load_module,
    .unload_module =
        [](cuda::Module module) {
          delete static_cast<Kernel*>(module);
          return cuda::success;
        },
    .find_function =
        [](cuda::Function* function, cuda::Module module, const char* name) {
          return static_cast<Kernel*>(module)->name == name ? answer(function, module) : invalid_value;
        },
    .function_attribute =
        [](int* value, int attribute, cuda::Function) {
          if (attribute == cuda::function_local_bytes) return answer(value, 0);
          return attribute == cuda::function_most_threads ? answer(value, most_threads) : invalid_value;
        },
    .launch = launch,

    .create_graph = RecordedGraph::create,
    .add_kernel =
        [](cuda::Node* made, cuda::Graph graph, const cuda::Node*, std::size_t,
           const cuda::KernelNode* node) {
          const std::size_t bytes = static_cast<const Kernel*>(node->function)->parameter_bytes;
          return RecordedGraph::of(graph).add(made, *node, bytes != 0 ? bytes / sizeof(std::uint64_t) : 1);
        },
    .destroy_graph = RecordedGraph::destroy,
    .instantiate = RecordedGraph::instantiate,
    .launch_executable = [](cuda::Executable graph,
                            cuda::Stream stream) { return RecordedGraph::of(graph).replay(launch, stream); },
    .destroy_executable = RecordedGraph::destroy,
    .update_kernel = RecordedGraph::update,

    .pointer_attribute =
        [](void* value, int attribute, DevicePointer address) {
          if (attribute != cuda::pointer_on_device) return invalid_value;
          return move_bytes({address}, 1, [&] { *static_cast<DevicePointer*>(value) = address; });
        },
};

}  // namespace

const runtime::CudaDriver& driver() { return table; }

}  // namespace accsh::simt
