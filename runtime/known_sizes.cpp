#include "runtime/known_sizes.hpp"

namespace accsh::runtime {
namespace {

constexpr int most_changes = 3;

void find_values(const KernelInfo& kernel, std::span<const Value> arguments, KnownSizes::Values& values) {
  values.assign(arguments.size(), {});
  for (const std::uint32_t index : kernel.sizes) values[index].value = arguments[index].integer;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (kernel.arguments[index] != Scalar::ptr) continue;
    const Pointer& pointer = arguments[index].pointer;
    if (pointer.address == pointer.bounds->base && pointer.address % widest_access == 0)
      values[index] = {true, static_cast<std::int64_t>(pointer.bounds->size)};
  }
}

}  // namespace

const KnownSizes::Values& KnownSizes::meet(const KernelInfo& kernel, int size_class,
                                           std::span<const Value> arguments) {
  find_values(kernel, arguments, now_);
  const auto [entry, is_new] = kernels_.try_emplace({&kernel, size_class});
  History& history = entry->second;
  if (is_new) history.values = now_;
  if (history.values == now_) return history.values;
  bool has_changed = false;
  for (std::size_t index = 0; index < history.values.size(); ++index) {
    KnownArgument& known = history.values[index];
    const KnownArgument common{known.begins_block && now_[index].begins_block,
                               known.value == now_[index].value ? known.value : std::nullopt};
    has_changed = has_changed || common != known;
    known = common;
  }
  if (has_changed && ++history.changes == most_changes) history.values.clear();
  return history.values;
}

}  // namespace accsh::runtime
