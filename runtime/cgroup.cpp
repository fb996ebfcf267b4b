#include "runtime/cgroup.hpp"

#include <fmt/core.h>

#include <fstream>

namespace accsh::runtime {
namespace {

/// Of one group. In v2 both numbers are in one file, and no quota is spelled "max".
std::int64_t quota_cores(const std::string& folder, bool is_v2) {
  std::int64_t quota = 0, period = 0;
  if (is_v2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

}  // namespace

std::int64_t cgroup_cores(const std::string& root) {
  std::int64_t cores = 0;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is `number:controllers:path`, and that of v2 names no controller.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool is_v2 = controllers.empty();
    if (!path.starts_with('/') ||
        (!is_v2 && fmt::format(",{},", controllers).find(",cpu,") == std::string::npos))
      continue;
    // A container may see its own group as the root, under the host's path; the walk up comes to that too.
    for (path += '/'; !path.empty();) {
      path.erase(path.rfind('/'));
      const std::int64_t here =
          quota_cores(fmt::format("{}/sys/fs/cgroup{}{}", root, is_v2 ? "" : "/cpu", path), is_v2);
      if (here != 0 && (cores == 0 || here < cores)) cores = here;
    }
  }
  return cores;
}

}  // namespace accsh::runtime
