// The part of the CUDA driver API that accsh uses, as a table, so that it builds without a toolkit and a
// test can stand in for the driver. Each member is the function in its comment, with the same parameters.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace accsh::runtime {

namespace cuda {

using Result = int;
using DevicePointer = std::uint64_t;
using Context = void*;
using Stream = void*;
using Event = void*;
using Module = void*;
using Function = void*;
using Graph = void*;
using Node = void*;
using Executable = void*;

/// CUDA_KERNEL_NODE_PARAMS_v1
struct KernelNode {
  Function function;
  std::array<unsigned, 3> grid, block;
  unsigned shared_bytes;
  void** parameters;
  void** extra;
};

constexpr Result success = 0;
constexpr Result out_of_memory = 2;
constexpr Result stub_library = 34;
constexpr Result no_device = 100;
constexpr Result not_ready = 600;

// CUdevice_attribute
constexpr int multiprocessor_count = 16;
constexpr int threads_per_multiprocessor = 39;
constexpr int capability_major = 75;
constexpr int capability_minor = 76;
constexpr int reaches_pinned_at_host_address = 91;
constexpr int blocks_per_multiprocessor = 106;

// CUfunction_attribute
constexpr int function_most_threads = 0;
constexpr int function_local_bytes = 3;
constexpr int function_registers = 4;

constexpr int limit_stack_size = 0;   // CUlimit
constexpr int pointer_on_device = 3;  // CUpointer_attribute

// CUjit_option
constexpr int jit_error_log = 5;
constexpr int jit_error_log_size = 6;

constexpr unsigned stream_non_blocking = 1;
constexpr unsigned event_untimed = 2;
constexpr unsigned host_portable = 1;
constexpr unsigned host_mapped = 2;

}  // namespace cuda

/// Host memory from `allocate_host` has the same address on the device (unified addressing). A stand-in may
/// do all queued work at once. Every member must be set.
struct CudaDriver {
  using Result = cuda::Result;

  Result (*init)(unsigned flags);                         // cuInit
  Result (*version)(int* version);                        // cuDriverGetVersion
  Result (*error_text)(Result error, const char** text);  // cuGetErrorString

  Result (*device_count)(int* count);                                 // cuDeviceGetCount
  Result (*device)(int* device, int ordinal);                         // cuDeviceGet
  Result (*device_name)(char* name, int capacity, int device);        // cuDeviceGetName
  Result (*device_attribute)(int* value, int attribute, int device);  // cuDeviceGetAttribute

  Result (*retain_context)(cuda::Context* context, int device);  // cuDevicePrimaryCtxRetain
  Result (*release_context)(int device);                         // cuDevicePrimaryCtxRelease_v2
  Result (*push_context)(cuda::Context context);                 // cuCtxPushCurrent_v2
  Result (*pop_context)(cuda::Context* context);                 // cuCtxPopCurrent_v2
  Result (*get_limit)(std::size_t* value, int limit);            // cuCtxGetLimit
  Result (*set_limit)(int limit, std::size_t value);             // cuCtxSetLimit

  Result (*memory_info)(std::size_t* free, std::size_t* total);                // cuMemGetInfo_v2
  Result (*allocate)(cuda::DevicePointer* address, std::size_t bytes);         // cuMemAlloc_v2
  Result (*free)(cuda::DevicePointer address);                                 // cuMemFree_v2
  Result (*allocate_host)(void** address, std::size_t bytes, unsigned flags);  // cuMemHostAlloc
  Result (*free_host)(void* address);                                          // cuMemFreeHost
  Result (*pin)(void* address, std::size_t bytes, unsigned flags);             // cuMemHostRegister_v2
  Result (*unpin)(void* address);                                              // cuMemHostUnregister

  // cuMemcpyHtoDAsync_v2, cuMemcpyDtoHAsync_v2, cuMemcpyDtoDAsync_v2, cuMemsetD8Async
  Result (*upload)(cuda::DevicePointer to, const void* from, std::size_t bytes, cuda::Stream stream);
  Result (*download)(void* to, cuda::DevicePointer from, std::size_t bytes, cuda::Stream stream);
  Result (*copy)(cuda::DevicePointer to, cuda::DevicePointer from, std::size_t bytes, cuda::Stream stream);
  Result (*fill)(cuda::DevicePointer to, unsigned char byte, std::size_t bytes, cuda::Stream stream);

  Result (*create_stream)(cuda::Stream* stream, unsigned flags);                   // cuStreamCreate
  Result (*destroy_stream)(cuda::Stream stream);                                   // cuStreamDestroy_v2
  Result (*wait_stream)(cuda::Stream stream);                                      // cuStreamSynchronize
  Result (*query_stream)(cuda::Stream stream);                                     // cuStreamQuery
  Result (*stream_after)(cuda::Stream stream, cuda::Event event, unsigned flags);  // cuStreamWaitEvent

  Result (*create_event)(cuda::Event* event, unsigned flags);                      // cuEventCreate
  Result (*destroy_event)(cuda::Event event);                                      // cuEventDestroy_v2
  Result (*record_event)(cuda::Event event, cuda::Stream stream);                  // cuEventRecord
  Result (*wait_event)(cuda::Event event);                                         // cuEventSynchronize
  Result (*elapsed_ms)(float* milliseconds, cuda::Event start, cuda::Event stop);  // cuEventElapsedTime

  // cuModuleLoadDataEx, cuModuleUnload, cuModuleGetFunction, cuFuncGetAttribute
  Result (*load_module)(cuda::Module* module, const void* image, unsigned count, int* options, void** values);
  Result (*unload_module)(cuda::Module module);
  Result (*find_function)(cuda::Function* function, cuda::Module module, const char* name);
  Result (*function_attribute)(int* value, int attribute, cuda::Function function);

  /// cuLaunchKernel. `parameters[0]` points to the kernel's one parameter, and `extra` is null.
  Result (*launch)(cuda::Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   cuda::Stream stream, void** parameters, void** extra);

  // cuGraphCreate, cuGraphAddKernelNode, cuGraphDestroy
  Result (*create_graph)(cuda::Graph* graph, unsigned flags);
  Result (*add_kernel)(cuda::Node* node, cuda::Graph graph, const cuda::Node* after, std::size_t count,
                       const cuda::KernelNode* kernel);
  Result (*destroy_graph)(cuda::Graph graph);

  // cuGraphInstantiateWithFlags, cuGraphLaunch, cuGraphExecDestroy
  Result (*instantiate)(cuda::Executable* executable, cuda::Graph graph, std::uint64_t flags);
  Result (*launch_executable)(cuda::Executable executable, cuda::Stream stream);
  Result (*destroy_executable)(cuda::Executable executable);

  /// cuGraphExecKernelNodeSetParams. It does not affect the launches of the graph so far.
  Result (*update_kernel)(cuda::Executable executable, cuda::Node node, const cuda::KernelNode* kernel);

  /// cuPointerGetAttribute
  Result (*pointer_attribute)(void* value, int attribute, cuda::DevicePointer address);
};

/// Fills `driver` from libcuda, which then stays loaded. Gives what is missing, or nothing on success.
std::string load_cuda_driver(CudaDriver& driver);

/// The driver's words and the number, then how to mend it, if that is known.
std::string cuda_error_text(const CudaDriver& driver, cuda::Result error);

}  // namespace accsh::runtime
