// The launches that balance the uneven rows of a kernel: see plan/gpu/uneven_rows.hpp. Most matrices have no
// long row, and need only the first. The host finds that out by waiting for it, ever more rarely, at launches
// that their count chooses, so that the bits of a result are the same in every run.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "runtime/device.hpp"
#include "runtime/launch_shape.hpp"

namespace accsh::runtime {

class RowBalance {
 public:
  /// `first` is of the phase `short_rows`. `prepare` gives the launch of another variant.
  void launch(Thread& thread, Device& device, const LaunchRequest& request, const Launch& first,
              const std::function<Launch(const KernelVariant&)>& prepare);
  void clear() { matrices_.clear(); }

 private:
  struct History {
    std::uint64_t launches = 0;
    bool has_long_rows = true;
  };
  /// A matrix is known by its kernel, its rows and its largest array.
  std::map<std::tuple<const KernelInfo*, std::int64_t, std::uint64_t>, History> matrices_;
};

}  // namespace accsh::runtime
