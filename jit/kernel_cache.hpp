// Compiled GPU kernels, kept on disk from one run to the next. Any number of processes may share the folder,
// and whatever is wrong with it, or with an entry, costs only time.
#pragma once

#include <string>
#include <string_view>

#include "runtime/code.hpp"

namespace accsh::jit {

class KernelCache {
 public:
  /// Keeps nothing.
  KernelCache() = default;

  /// In `$XDG_CACHE_HOME/accsh`, or else `~/.cache/accsh`. The folder is made for the first entry.
  static KernelCache of_user();

  /// Names the code that this very build of accsh makes of `recipe`.
  [[nodiscard]] std::string key(std::string_view recipe) const;

  /// Sets what optimisation decides: `image`, `looks_up_pointers` and `stack_bytes`. Gives whether it did.
  bool load(const std::string& key, runtime::KernelCode& code) const;
  void store(const std::string& key, const runtime::KernelCode& code) const;

 private:
  [[nodiscard]] std::string path_of(const std::string& key) const;

  std::string folder_;  ///< Empty if there is none.
  std::string build_;
};

}  // namespace accsh::jit
