#include "runtime/known_sizes.hpp"

namespace accsh::runtime {
namespace {

constexpr int most_changes = 3;

KnownSizes::Values values_of(const KernelInfo& kernel, std::span<const Value> arguments) {
  KnownSizes::Values values(arguments.size());
  for (const std::uint32_t index : kernel.sizes) values[index] = arguments[index].integer;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (kernel.arguments[index] != Scalar::ptr) continue;
    const Pointer& pointer = arguments[index].pointer;
    if (pointer.address == pointer.bounds->base && pointer.address % widest_access == 0)
      values[index] = static_cast<std::int64_t>(pointer.bounds->size);
  }
  return values;
}

}  // namespace

const KnownSizes::Values& KnownSizes::meet(const KernelInfo& kernel, std::span<const Value> arguments) {
  const Values now = values_of(kernel, arguments);
  History& history = kernels_.try_emplace(&kernel, History{now}).first->second;
  bool has_changed = false;
  for (std::size_t index = 0; index < history.values.size(); ++index) {
    std::optional<std::int64_t>& value = history.values[index];
    if (!value || value == now[index]) continue;
    const bool is_aligned = kernel.arguments[index] == Scalar::ptr && now[index];
    has_changed = has_changed || !is_aligned || value != 0;
    value = is_aligned ? std::optional<std::int64_t>(0) : std::nullopt;
  }
  if (has_changed && ++history.changes == most_changes) history.values.clear();
  return history.values;
}

}  // namespace accsh::runtime
