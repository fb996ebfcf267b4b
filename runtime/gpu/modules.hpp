// The kernels that the driver has loaded, and the sites in them that a fault or a recorded call names.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/code.hpp"
#include "runtime/gpu/pool.hpp"
#include "runtime/gpu/stack_limit.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::runtime::gpu {

struct Module {
  cuda::Module handle = nullptr;
  cuda::Function entry = nullptr;
  SiteId first_site = 0;
  std::uint64_t resident_gangs = 1;
  std::uint64_t stack_bytes = 0;  ///< For each thread.
};

class Modules {
 public:
  Modules(Card& card, Pool& pool, std::uint64_t total_bytes);
  ~Modules() { unload(); }
  Modules(const Modules&) = delete;
  Modules& operator=(const Modules&) = delete;

  /// Loads the code when it is first met.
  const Module& load(const KernelCode& code, const KernelVariant& variant);

  /// Has the driver compile it, for `load` to find. Any thread may call this; `load` meets any failure again.
  void preload(const KernelCode& code);
  /// Before each launch: makes the threads' stacks large enough.
  void reserve_stack(const Module& module);

  /// See `Context::stack_budget`.
  [[nodiscard]] std::uint64_t stack_budget() const { return stack_budget_; }

  /// For both, no kernel may be running. The first gives whether it has freed memory.
  bool release_stacks() { return stacks_.give_back(); }
  void unload();

  /// Null if no loaded kernel has this site.
  [[nodiscard]] const DeviceSite* site(SiteId id) const;
  /// For a site that there is.
  [[nodiscard]] const KernelCode& code_of(SiteId id) const { return *numbered_[kernel_of(id)]; }

 private:
  [[nodiscard]] cuda::Module compile(const KernelCode& code);
  void prepare(Module& module, const KernelCode& code, std::uint64_t threads) const;

  Card& card_;
  Pool& pool_;
  std::uint64_t stack_budget_;
  StackLimit stacks_{card_};
  std::unordered_map<const KernelCode*, Module> loaded_;
  const std::pair<const KernelCode* const, Module>* latest_ = nullptr;  ///< A launch asks twice.
  std::vector<const KernelCode*> numbered_;
  std::mutex mutex_;                                              ///< Guards what follows.
  std::unordered_multimap<std::string, cuda::Module> preloaded_;  ///< By image.
};

}  // namespace accsh::runtime::gpu
