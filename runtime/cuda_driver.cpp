#include "runtime/cuda_driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

namespace accsh::runtime {

std::string load_cuda_driver(CudaDriver& driver) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return "the NVIDIA driver (libcuda.so.1) is not installed";

  // cuda.h renames functions by macro, so a plain name may be an older function: each is named in full.
  const char* missing = nullptr;
  const auto bind = [&]<typename Function>(Function& member, const char* name) {
    member = reinterpret_cast<Function>(dlsym(library, name));
    if (member == nullptr) missing = name;
  };
  bind(driver.init, "cuInit");
  bind(driver.version, "cuDriverGetVersion");
  bind(driver.error_text, "cuGetErrorString");
  bind(driver.device_count, "cuDeviceGetCount");
  bind(driver.device, "cuDeviceGet");
  bind(driver.device_name, "cuDeviceGetName");
  bind(driver.device_attribute, "cuDeviceGetAttribute");
  bind(driver.retain_context, "cuDevicePrimaryCtxRetain");
  bind(driver.release_context, "cuDevicePrimaryCtxRelease_v2");
  bind(driver.push_context, "cuCtxPushCurrent_v2");
  bind(driver.pop_context, "cuCtxPopCurrent_v2");
  bind(driver.get_limit, "cuCtxGetLimit");
  bind(driver.set_limit, "cuCtxSetLimit");
  bind(driver.memory_info, "cuMemGetInfo_v2");
  bind(driver.allocate, "cuMemAlloc_v2");
  bind(driver.free, "cuMemFree_v2");
  bind(driver.allocate_host, "cuMemHostAlloc");
  bind(driver.free_host, "cuMemFreeHost");
  bind(driver.pin, "cuMemHostRegister_v2");
  bind(driver.unpin, "cuMemHostUnregister");
  bind(driver.pointer_attribute, "cuPointerGetAttribute");
  bind(driver.upload, "cuMemcpyHtoDAsync_v2");
  bind(driver.download, "cuMemcpyDtoHAsync_v2");
  bind(driver.copy, "cuMemcpyDtoDAsync_v2");
  bind(driver.fill, "cuMemsetD8Async");
  bind(driver.create_stream, "cuStreamCreate");
  bind(driver.destroy_stream, "cuStreamDestroy_v2");
  bind(driver.wait_stream, "cuStreamSynchronize");
  bind(driver.query_stream, "cuStreamQuery");
  bind(driver.stream_after, "cuStreamWaitEvent");
  bind(driver.create_event, "cuEventCreate");
  bind(driver.destroy_event, "cuEventDestroy_v2");
  bind(driver.record_event, "cuEventRecord");
  bind(driver.wait_event, "cuEventSynchronize");
  bind(driver.elapsed_ms, "cuEventElapsedTime");
  bind(driver.load_module, "cuModuleLoadDataEx");
  bind(driver.unload_module, "cuModuleUnload");
  bind(driver.find_function, "cuModuleGetFunction");
  bind(driver.function_attribute, "cuFuncGetAttribute");
  bind(driver.launch, "cuLaunchKernel");
  bind(driver.create_graph, "cuGraphCreate");
  bind(driver.add_kernel, "cuGraphAddKernelNode");
  bind(driver.destroy_graph, "cuGraphDestroy");
  bind(driver.instantiate, "cuGraphInstantiateWithFlags");
  bind(driver.launch_executable, "cuGraphLaunch");
  bind(driver.destroy_executable, "cuGraphExecDestroy");
  return missing == nullptr ? "" : fmt::format("the NVIDIA driver is too old, as it lacks {}", missing);
}

std::string cuda_error_text(const CudaDriver& driver, cuda::Result error) {
  const char* text = nullptr;
  if (driver.error_text(error, &text) != cuda::success || text == nullptr) text = "unknown error";
  return fmt::format("{} (CUDA error {})", text, error);
}

}  // namespace accsh::runtime
