// The module of one GPU kernel: its entry, its shared memory, and the sites that it reports.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "jit/gpu_call_paths.hpp"
#include "jit/unit.hpp"
#include "runtime/code.hpp"

namespace accsh::jit {

// NVPTX's address spaces. Any other pointer is generic.
constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;

/// A call of the math library goes to this and the function's name, until the library is linked.
constexpr std::string_view math_prefix = "math.";

class GpuUnit : public Unit {
 public:
  /// Every function takes these, then each part of each of the kernel's arguments. LLVM drops the ones that a
  /// function does not use, and the rest never touch memory.
  enum Hidden : std::uint8_t {
    context_parameter,
    kernel_number_parameter,  ///< A `SiteId` but for the index of the site.
    chain_parameter,          ///< The callers' objects that a look-up can find.
    stack_floor_parameter,
    fuel_parameter,  ///< See gpu_polls.cpp.
    first_argument_parameter,
  };

  GpuUnit(const llvm::TargetMachine& machine, const Closure& functions, Options choices,
          const ir::LoweredKernel& lowered);

  /// Gives the index of a site in `code.sites`.
  std::uint64_t add_site(runtime::DeviceSite device_site, const Site& site);

  /// New memory that a gang shares, as a generic address.
  llvm::Constant* add_shared(std::uint64_t bytes, std::uint64_t align);

  /// Defines what the driver launches: it unpacks the parameter block and calls the kernel's entry.
  void define_entry();

  const ir::LoweredKernel& kernel;
  runtime::KernelCode code;
  std::vector<unsigned> argument_parameters;  ///< Where each argument begins among the hidden parameters.
  std::unordered_map<const ir::Variable*, llvm::Constant*> shared_objects;
  std::map<std::string, Location> math_uses;  ///< The first use of each function.
  const bool has_escaping_objects;
  const CallPaths call_paths{*kernel.entry};
  int architecture = 0;

 private:
  void define_fail_with_values();

  std::shared_ptr<std::deque<Site>> sites_ = std::make_shared<std::deque<Site>>();
};

/// A generic pointer that LLVM knows to lead to global memory, so that it emits `ld.global`.
llvm::Value* in_global_memory(Builder& code, llvm::Value* address);

}  // namespace accsh::jit
