#include "runtime/cuda_driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <string_view>

namespace accsh::runtime {
namespace {

/// For the errors that come from how a machine is set up. Each number is the `CUDA_ERROR_` in its comment.
std::string_view advice_for(cuda::Result error) {
  switch (error) {
    case 34:  // STUB_LIBRARY
      return "this libcuda.so.1 is the toolkit's stub, so take its folder off the library path";
    case 46:  // DEVICE_UNAVAILABLE
      return "see in nvidia-smi whether its compute mode keeps it for another process";
    case 100:  // NO_DEVICE
      return "see that nvidia-smi lists one, and that CUDA_VISIBLE_DEVICES does not hide it";
    case 221:  // JIT_COMPILER_NOT_FOUND
      return "install the driver's libnvidia-ptxjitcompiler.so.1";
    case 222:  // UNSUPPORTED_PTX_VERSION
      return "update the NVIDIA driver";
    case 223:  // JIT_COMPILATION_DISABLED
      return "unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT";
    case 702:  // LAUNCH_TIMEOUT
      return "a GPU that drives a display stops a kernel after a few seconds, so split the region into "
             "shorter ones, and start the process again";
    case 802:  // SYSTEM_NOT_READY
      return "start the driver's services, such as nvidia-fabricmanager";
    case 803:  // SYSTEM_DRIVER_MISMATCH
    case 804:  // COMPAT_NOT_SUPPORTED_ON_DEVICE
      return "libcuda.so.1 is not of the kernel module's version, so restart the machine if the driver was "
             "updated, or take any 'compat' folder off the library path";
    default: return {};
  }
}

}  // namespace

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
  bind(driver.update_kernel, "cuGraphExecKernelNodeSetParams");
  return missing == nullptr
             ? ""
             : fmt::format("the NVIDIA driver is older than 470 (CUDA 11.4), as it lacks {}", missing);
}

std::string cuda_error_text(const CudaDriver& driver, cuda::Result error) {
  const char* text = nullptr;
  if (driver.error_text(error, &text) != cuda::success || text == nullptr) text = "unknown error";
  const std::string_view advice = advice_for(error);
  return fmt::format("{} (CUDA error {}){}{}", text, error, advice.empty() ? "" : "; ", advice);
}

}  // namespace accsh::runtime
