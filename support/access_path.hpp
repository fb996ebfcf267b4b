// The memory that a kernel may use, as the plan tells the runtime.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace accsh {

/// An argument of a kernel, and the pointers that are loaded one after another from there: `grid->u` has one.
struct AccessPath {
  std::uint32_t argument = 0;
  /// Where each lies, from the pointer before it. Nothing stands for any aligned place in that allocation.
  std::vector<std::optional<std::int64_t>> loads;

  auto operator<=>(const AccessPath&) const = default;
};

struct PathSet {
  std::set<AccessPath> paths;
  bool is_anywhere = false;  ///< There are others, which the analysis could not follow.
};

/// What is known of one launch before it runs. A pointer is its address.
class LaunchValues {
 public:
  virtual ~LaunchValues() = default;

  [[nodiscard]] virtual std::int64_t argument(std::uint32_t index) const = 0;
  /// Up to 8 bytes of the device's memory, if they are known and stay as they are while the kernel runs.
  [[nodiscard]] virtual std::optional<std::uint64_t> load(std::uint64_t address,
                                                          std::uint32_t bytes) const = 0;
};

struct KernelAccesses {
  struct Run {
    std::uint64_t address, bytes;
  };

  PathSet read{.is_anywhere = true}, written{.is_anywhere = true};

  // Only for the advice of `--profile`, which may trust a subscript to stay within its member.
  PathSet written_at_large{.is_anywhere = true};  ///< Those of `written` by any store but these:
  std::set<std::string> written_members{};        ///< to the elements of arrays in structs, such as `g->u`.
  bool stores_pointers = true;

  /// Gives bytes that a launch is sure to store to, unless it faults. May be empty.
  std::function<std::vector<Run>(const LaunchValues&)> overwrites;
};

}  // namespace accsh
