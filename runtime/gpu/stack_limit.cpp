#include "runtime/gpu/stack_limit.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace accsh::runtime::gpu {
namespace {

struct ContextStacks {
  std::uint64_t hosts = 0;  ///< The limit that no engine has set.
  std::uint64_t last = 0;   ///< The limit as an engine last saw or left it.
  std::map<const StackLimit*, std::uint64_t> claims;
};

/// Like the contexts themselves, this belongs to the process.
struct AllStacks {
  std::mutex mutex;
  std::map<cuda::Context, ContextStacks> by_context;
};

AllStacks& all_stacks() {
  static auto* all = new AllStacks;  // An engine may end after the process's static objects.
  return *all;
}

}  // namespace

cuda::Result StackLimit::claim(std::uint64_t bytes) {
  const std::scoped_lock lock(all_stacks().mutex);
  std::size_t present = 0;
  cuda::Result result = card_.driver.get_limit(&present, cuda::limit_stack_size);
  if (result == cuda::success && present < bytes)
    result = card_.driver.set_limit(cuda::limit_stack_size, bytes);
  if (result != cuda::success) return result;
  ContextStacks& stacks = all_stacks().by_context[card_.context()];
  if (present != stacks.last) stacks.hosts = present;
  stacks.last = std::max(present, bytes);
  stacks.claims[this] = claimed_ = bytes;
  return result;
}

bool StackLimit::give_back() {
  if (claimed_ == 0) return false;
  claimed_ = 0;
  const std::scoped_lock lock(all_stacks().mutex);
  ContextStacks& stacks = all_stacks().by_context[card_.context()];
  stacks.claims.erase(this);
  std::uint64_t needed = stacks.hosts;
  for (const auto& [owner, bytes] : stacks.claims) needed = std::max(needed, bytes);
  std::size_t present = 0;
  const bool is_lowered =
      needed < stacks.last && card_.driver.get_limit(&present, cuda::limit_stack_size) == cuda::success &&
      present == stacks.last && card_.driver.set_limit(cuda::limit_stack_size, needed) == cuda::success;
  if (is_lowered) stacks.last = needed;
  if (stacks.claims.empty()) all_stacks().by_context.erase(card_.context());
  return is_lowered;
}

}  // namespace accsh::runtime::gpu
