// Decides which arguments of a large launch its code is made for.
//
// Most programs launch a kernel with the same sizes throughout, so the first version takes all of them as
// constants and costs no more to compile than a general one. An argument that then changes is never trusted
// again, which bounds the number of versions.
#pragma once

#include <map>
#include <span>

#include "runtime/value.hpp"
#include "support/offload.hpp"

namespace accsh::runtime {

class KnownSizes {
 public:
  using Values = std::vector<KnownArgument>;

  /// What holds for this launch, and has held for the earlier ones of its class. See `KernelVariant::known`.
  const Values& meet(const KernelInfo& kernel, int size_class, std::span<const Value> arguments);

  void clear() { kernels_.clear(); }

 private:
  struct History {
    Values values;
    int changes = 0;
  };
  std::map<std::pair<const KernelInfo*, int>, History> kernels_;
  Values now_;
};

}  // namespace accsh::runtime
