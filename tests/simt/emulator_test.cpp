// The emulator must fail where a GPU would, or the tests that run on it show nothing.
#include "tests/simt/emulator.hpp"

#include <string>

#include "tests/catch.hpp"

namespace accsh::simt {
namespace {

/// Runs a warp through `body`, where `%data` is eight bytes of device memory. Gives the error, or nothing.
std::string error_of(const std::string& body) {
  const std::string text = R"(
    declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    declare void @llvm.nvvm.bar.warp.sync(i32)
    declare i32 @llvm.nvvm.shfl.sync.idx.i32(i32, i32, i32, i32)
    define void @kernel(ptr %data) {
      %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %is_first = icmp eq i32 %lane, 0
    )" + body + "\nret void\n}";

  const runtime::CudaDriver& gpu = driver();
  runtime::cuda::Module module = nullptr;
  runtime::cuda::Function kernel = nullptr;
  runtime::cuda::DevicePointer data = 0;
  REQUIRE(gpu.load_module(&module, text.c_str(), 0, nullptr, nullptr) == runtime::cuda::success);
  REQUIRE(gpu.find_function(&kernel, module, "kernel") == runtime::cuda::success);
  REQUIRE(gpu.allocate(&data, 8) == runtime::cuda::success);

  void* parameter = &data;
  const runtime::cuda::Result result = gpu.launch(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, &parameter, nullptr);
  const char* error = "";
  if (result != runtime::cuda::success) gpu.error_text(result, &error);
  gpu.free(data);
  gpu.unload_module(module);
  return error;
}

bool reports(const std::string& body, const char* words) {
  return error_of(body).find(words) != std::string::npos;
}

TEST_CASE("an access must be aligned and inside device memory") {
  CHECK(error_of("store i64 0, ptr %data, align 8").empty());
  CHECK(reports("store i128 0, ptr %data, align 8", "can reach the 16 bytes"));
  CHECK(reports("%odd = getelementptr i8, ptr %data, i64 1\nstore i32 0, ptr %odd", "not aligned"));
}

TEST_CASE("threads that wait for different things deadlock, but nobody waits for one that has exited") {
  const auto apart = [](const std::string& first) {
    return "br i1 %is_first, label %first, label %rest\nfirst:\n" + first +
           "\nret void\nrest:\ncall void @llvm.nvvm.bar.warp.sync(i32 -1)";
  };
  CHECK(reports(apart("call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 0, i32 0, i32 31)"), "deadlock"));
  CHECK(error_of(apart("")).empty());
}

}  // namespace
}  // namespace accsh::simt
