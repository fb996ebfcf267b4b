// The kernels that the driver has loaded, and the sites in them that a fault or a recorded call names.
#pragma once

#include <unordered_map>
#include <vector>

#include "runtime/code.hpp"
#include "runtime/gpu/pool.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::runtime::gpu {

struct Module {
  cuda::Module handle = nullptr;
  cuda::Function entry = nullptr;
  SiteId first_site = 0;
  std::uint64_t resident_gangs = 1;
};

class Modules {
 public:
  Modules(Card& card, Pool& pool) : card_(card), pool_(pool) {}
  ~Modules() { unload(); }
  Modules(const Modules&) = delete;
  Modules& operator=(const Modules&) = delete;

  /// Loads the code when it is first met.
  const Module& load(const KernelCode& code, const KernelVariant& variant);

  /// No kernel may be running.
  void unload();

  /// Null if no loaded kernel has this site.
  [[nodiscard]] const DeviceSite* site(SiteId id) const;

 private:
  [[nodiscard]] cuda::Module compile(const KernelCode& code) const;
  void prepare(Module& module, const KernelCode& code, std::uint64_t threads) const;
  void reserve_stack(cuda::Function entry, const KernelCode& code) const;

  Card& card_;
  Pool& pool_;
  std::unordered_map<const KernelCode*, Module> loaded_;
  std::vector<const KernelCode*> numbered_;
};

}  // namespace accsh::runtime::gpu
