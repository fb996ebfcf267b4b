// Finds the values and the calls that go with a GPU kernel's fault, mostly from what the host knows, so that
// the kernel need keep nothing for them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/code.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::runtime::gpu {

/// The arguments of the launches that a stream has not been seen to end. A fault does not say which launch of
/// its kernel it came from, so only an argument that all of them agree on is known.
class PendingArguments {
 public:
  /// `parameters` is the launch's parameter block.
  void add(const KernelCode& code, std::span<const std::uint64_t> parameters);
  void clear() { ++round_; }

  /// The first word of an argument; of a pointer, its distance from the start of its bounds.
  [[nodiscard]] std::optional<std::uint64_t> find(SiteId site, std::uint32_t argument) const;

 private:
  struct Launches {
    std::uint64_t round = 0;
    std::vector<std::optional<std::uint64_t>> arguments;
  };

  std::vector<Launches> kernels_;
  std::uint64_t round_ = 1;
};

/// For a fault in a call that the kernel has recorded, `record` needs only its site.
void add_kernel_details(Diagnostic& fault, const KernelCode& code, const FaultRecord& record,
                        const PendingArguments& arguments);

}  // namespace accsh::runtime::gpu
