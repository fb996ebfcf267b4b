#include "tests/runtime/lazy_gpu.hpp"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <vector>

#include "tests/runtime/ferry_stand_in.hpp"
#include "tests/runtime/recorded_graph.hpp"

namespace accsh::runtime::testing {
namespace {

using cuda::DevicePointer;
using cuda::Result;

struct Stream {
  std::deque<std::function<void()>> work;
  std::size_t done = 0;
  int queries = 0;

  [[nodiscard]] std::size_t issued() const { return done + work.size(); }
  void run_until(std::size_t count) {
    while (done < count) {
      const std::function<void()> next = std::move(work.front());
      work.pop_front();
      ++done;
      next();
    }
  }
};

struct Event {
  Stream* stream = nullptr;
  std::size_t count = 0;
};

std::map<DevicePointer, std::size_t>& allocations() {
  static std::map<DevicePointer, std::size_t> sizes;
  return sizes;
}

constexpr auto succeed = [](auto...) { return cuda::success; };

template <typename T>
Result answer(T* place, std::type_identity_t<T> value) {
  *place = value;
  return cuda::success;
}

void* at(DevicePointer address) { return reinterpret_cast<void*>(address); }

/// Null is the default stream.
Stream* stream_of(cuda::Stream handle) {
  static Stream default_stream;
  return handle != nullptr ? static_cast<Stream*>(handle) : &default_stream;
}

Result enqueue(cuda::Stream stream, std::function<void()> work) {
  stream_of(stream)->work.push_back(std::move(work));
  return cuda::success;
}

Result enqueue_copy(void* to, const void* from, std::size_t bytes, cuda::Stream stream) {
  ++lazy_gpu().copies;
  return enqueue(stream, [=] { std::memmove(to, from, bytes); });
}

Result allocate(DevicePointer* address, std::size_t bytes) {
  if (lazy_gpu().used + bytes > lazy_gpu().capacity) return cuda::out_of_memory;
  *address = reinterpret_cast<DevicePointer>(std::memset(std::aligned_alloc(256, bytes), 0xEE, bytes));
  lazy_gpu().used += allocations()[*address] = bytes;
  return cuda::success;
}

Result release(DevicePointer address) {
  lazy_gpu().used -= allocations().extract(address).mapped();
  std::free(at(address));
  return cuda::success;
}

Result set_stack(int /*limit*/, std::size_t bytes) {
  LazyGpu& gpu = lazy_gpu();
  const std::uint64_t used = gpu.used + 1024 * (bytes - gpu.stack_bytes);
  if (used > gpu.capacity) return cuda::out_of_memory;
  gpu.used = used;
  return answer(&gpu.stack_bytes, bytes);
}

Result wait_stream(cuda::Stream handle) {
  ++lazy_gpu().waits;
  auto* stream = static_cast<Stream*>(handle);
  stream->run_until(stream->issued());
  return cuda::success;
}

/// Only the ferry has a module and a function that are not null.
Result launch(cuda::Function function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
              cuda::Stream stream, void** parameters, void**) {
  if (function != nullptr) {
    ++lazy_gpu().crossings;
    return enqueue(stream,
                   [crossing = *static_cast<const gpu::Crossing*>(parameters[0])] { cross(crossing); });
  }
  ++lazy_gpu().launches;
  const auto* first = static_cast<const std::uint64_t*>(parameters[0]);
  return enqueue(
      stream, [kernel = lazy_gpu().kernel, words = std::vector(first, first + lazy_gpu().parameter_words)] {
        kernel(words.data());
      });
}

constexpr CudaDriver table{
    .init = succeed,
    .version = [](int* version) { return answer(version, 13000); },
    .error_text = [](Result, const char** text) { return answer(text, "refused"); },
    .device_count = [](int* count) { return answer(count, 1); },
    .device = succeed,
    .device_name = succeed,
    .device_attribute = [](int* value, int, int) { return answer(value, 8); },
    .retain_context = succeed,
    .release_context = succeed,
    .push_context = [](cuda::Context) { return ++lazy_gpu().contexts, cuda::success; },
    .pop_context = [](cuda::Context*) { return --lazy_gpu().contexts, cuda::success; },
    .get_limit = [](std::size_t* value, int) { return answer(value, lazy_gpu().stack_bytes); },
    .set_limit = set_stack,
    .memory_info = [](std::size_t* free,
                      std::size_t* total) { return answer(free, *total = lazy_gpu().capacity); },
    .allocate = allocate,
    .free = release,
    .allocate_host = [](void** address, std::size_t bytes,
                        unsigned) { return answer(address, std::malloc(bytes)); },
    .free_host = [](void* address) { return std::free(address), cuda::success; },
    // Only the script's memory is mapped, and counted.
    .pin =
        [](void* start, std::size_t, unsigned flags) {
          if ((flags & cuda::host_mapped) != 0) lazy_gpu().pinned.insert(start);
          return cuda::success;
        },
    .unpin = [](void* start) { return lazy_gpu().pinned.erase(start), cuda::success; },
    .upload = [](DevicePointer to, const void* from, std::size_t bytes,
                 cuda::Stream stream) { return enqueue_copy(at(to), from, bytes, stream); },
    .download = [](void* to, DevicePointer from, std::size_t bytes,
                   cuda::Stream stream) { return enqueue_copy(to, at(from), bytes, stream); },
    .copy = [](DevicePointer to, DevicePointer from, std::size_t bytes,
               cuda::Stream stream) { return enqueue_copy(at(to), at(from), bytes, stream); },
    .fill = [](DevicePointer to, unsigned char byte, std::size_t bytes,
               cuda::Stream stream) { return enqueue(stream, [=] { std::memset(at(to), byte, bytes); }); },
    .create_stream = [](cuda::Stream* stream, unsigned) { return answer(stream, new Stream); },
    .destroy_stream = [](cuda::Stream stream) { return delete static_cast<Stream*>(stream), cuda::success; },
    .wait_stream = wait_stream,
    .query_stream =
        [](cuda::Stream stream) {
          // Whoever keeps asking is waiting.
          constexpr int patience = 16;
          auto& own = *static_cast<Stream*>(stream);
          if (++own.queries % patience == 0) own.run_until(own.issued());
          return own.work.empty() ? cuda::success : cuda::not_ready;
        },
    .stream_after =
        [](cuda::Stream stream, cuda::Event event, unsigned) {
          return enqueue(stream,
                         [point = *static_cast<Event*>(event)] { point.stream->run_until(point.count); });
        },
    .create_event = [](cuda::Event* event, unsigned) { return answer(event, new Event); },
    .destroy_event = [](cuda::Event event) { return delete static_cast<Event*>(event), cuda::success; },
    .record_event =
        [](cuda::Event event, cuda::Stream handle) {
          Stream* stream = stream_of(handle);
          return answer(static_cast<Event*>(event), {stream, stream->issued()});
        },
    .wait_event =
        [](cuda::Event event) {
          const auto& point = *static_cast<Event*>(event);
          point.stream->run_until(point.count);
          return cuda::success;
        },
    .elapsed_ms = succeed,
    .load_module = [](cuda::Module* module, const void* image, unsigned, int*,
                      void**) { return answer(module, is_ferry(image) ? &lazy_gpu() : nullptr); },
    .unload_module = succeed,
    .find_function = [](cuda::Function* function, cuda::Module module,
                        const char*) { return answer(function, module); },
    .function_attribute =
        [](int* value, int attribute, cuda::Function) {
          return answer(value, attribute == cuda::function_local_bytes ? lazy_gpu().frame_bytes : 1024);
        },
    .launch = launch,

    .create_graph = RecordedGraph::create,
    .add_kernel =
        [](cuda::Node* made, cuda::Graph graph, const cuda::Node*, std::size_t,
           const cuda::KernelNode* node) {
          return RecordedGraph::of(graph).add(made, *node, lazy_gpu().parameter_words);
        },
    .destroy_graph = RecordedGraph::destroy,
    .instantiate = RecordedGraph::instantiate,
    .launch_executable =
        [](cuda::Executable graph, cuda::Stream stream) {
          ++lazy_gpu().replays;
          return RecordedGraph::of(graph).replay(launch, stream);
        },
    .destroy_executable = RecordedGraph::destroy,
    .update_kernel = RecordedGraph::update,
    .pointer_attribute = succeed,
};

}  // namespace

LazyGpu& lazy_gpu() {
  static LazyGpu gpu;
  return gpu;
}

const CudaDriver& lazy_driver() { return table; }

}  // namespace accsh::runtime::testing
