#include "runtime/cgroup.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "tests/catch.hpp"

namespace {

/// On a machine that has these files.
std::int64_t cores_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::temp_directory_path() / ("accsh-cgroup-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::int64_t cores = accsh::runtime::cgroup_cores(root);
  std::filesystem::remove_all(root);
  return cores;
}

}  // namespace

TEST_CASE("the tightest quota of cgroups v2 counts, rounded up") {
  CHECK(cores_with({{"proc/self/cgroup", "0::/a/b/c\n"},
                    {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                    {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"},
                    {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"}}) == 3);
}

TEST_CASE("a quota of cgroups v1 is found in the process's group, or at a container's root") {
  for (const char* folder : {"sys/fs/cgroup/cpu/job", "sys/fs/cgroup/cpu"}) {
    CHECK(cores_with({{"proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/job\n0::/\n"},
                      {std::string(folder) + "/cpu.cfs_quota_us", "200000\n"},
                      {std::string(folder) + "/cpu.cfs_period_us", "100000\n"}}) == 2);
  }
}

TEST_CASE("there may be no quota, and no cgroups") {
  CHECK(cores_with({{"proc/self/cgroup", "1:cpu:/\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == 0);
  CHECK(cores_with({}) == 0);
}
