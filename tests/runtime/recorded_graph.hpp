// CUDA graphs for a stand-in driver: a list of launches, each with a copy of its parameter block.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/cuda_driver.hpp"

namespace accsh::runtime::testing {

struct RecordedGraph {
  std::vector<std::pair<cuda::KernelNode, std::vector<std::uint64_t>>> launches;

  static RecordedGraph& of(void* handle) { return *static_cast<RecordedGraph*>(handle); }

  static cuda::Result create(cuda::Graph* graph, unsigned /*flags*/) {
    *graph = new RecordedGraph;
    return cuda::success;
  }

  static cuda::Result instantiate(cuda::Executable* executable, cuda::Graph graph, std::uint64_t /*flags*/) {
    *executable = new RecordedGraph(of(graph));
    return cuda::success;
  }

  static cuda::Result destroy(void* handle) {
    delete &of(handle);
    return cuda::success;
  }

  static cuda::Result update(cuda::Executable executable, cuda::Node node, const cuda::KernelNode* kernel) {
    auto& [own, words] = of(executable).launches.at(reinterpret_cast<std::size_t>(node) - 1);
    own = *kernel;
    std::copy_n(static_cast<const std::uint64_t*>(kernel->parameters[0]), words.size(), words.begin());
    return cuda::success;
  }

  /// A node is its number, from 1.
  cuda::Result add(cuda::Node* node, const cuda::KernelNode& kernel, std::size_t parameter_words) {
    const auto* first = static_cast<const std::uint64_t*>(kernel.parameters[0]);
    launches.emplace_back(kernel, std::vector(first, first + parameter_words));
    *node = reinterpret_cast<cuda::Node>(launches.size());
    return cuda::success;
  }

  cuda::Result replay(decltype(CudaDriver::launch) launch, cuda::Stream stream) {
    for (auto& [kernel, words] : launches) {
      void* block = words.data();
      const cuda::Result result =
          launch(kernel.function, kernel.grid[0], kernel.grid[1], kernel.grid[2], kernel.block[0],
                 kernel.block[1], kernel.block[2], 0, stream, &block, nullptr);
      if (result != cuda::success) return result;
    }
    return cuda::success;
  }
};

}  // namespace accsh::runtime::testing
