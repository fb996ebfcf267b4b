// A host that has CUDA code of its own, and lets a script work on its buffer where it lies. It calls only the
// CUDA runtime, so it needs no nvcc.
#include <cuda_runtime_api.h>

#include <accsh/accsh.hpp>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr const char* script = R"(
double scale(float factor) {
  double sum = 0;
  #pragma acc parallel loop reduction(+:sum)
  for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) sum += samples[i] *= factor;
  return sum;
}

void overrun(int n) {
  #pragma acc parallel loop
  for (int i = n; i <= n; i++) samples[i] = 0;
})";

void check(cudaError_t result) {
  if (result != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(result) + "\n");
}

void run() {
  constexpr int count = 1 << 20;
  constexpr std::size_t bytes = count * sizeof(float);
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);

  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  const std::unique_ptr<void, decltype(&cudaFree)> buffer(memory, cudaFree);
  check(cudaMemcpy(memory, values.data(), bytes, cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());  // The engine has streams of its own, which wait for none of the host's.

  accsh::Engine engine({.device = accsh::Device::gpu});
  engine.bind("samples", accsh::DeviceSpan{static_cast<float*>(memory), count});
  engine.eval(script, "script");
  std::printf("the script's sum: %.0f\n", engine.function<double(float)>("scale")(2));

  // A script's mistake is an exception. The buffer, and CUDA, are none the worse.
  try {
    engine.function<void(int)>("overrun")(count);
  } catch (const accsh::Error& error) {
    std::printf("stopped at line %u: %s\n", error.line(), error.kind().c_str());
  }

  check(cudaMemcpy(values.data(), memory, bytes, cudaMemcpyDeviceToHost));
  std::printf("the host's sum: %.0f\n", std::accumulate(values.begin(), values.end(), 0.0));
}

}  // namespace

int main() {
  try {
    run();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return EXIT_FAILURE;
  }
}
