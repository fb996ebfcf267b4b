#include "runtime/gpu/kernel_faults.hpp"

#include <utility>

namespace accsh::runtime::gpu {
namespace {

std::optional<std::uint64_t> solve(const Subscript& subscript, const FaultRecord& record,
                                   const PendingArguments& arguments) {
  const std::optional<std::uint64_t> start =
      subscript.root ? arguments.find(record.site, *subscript.root) : 0;
  if (!start) return std::nullopt;
  const auto bytes =
      static_cast<std::int64_t>(record.address - record.base - *start - subscript.displacement);
  std::uint64_t rest = static_cast<std::uint64_t>(bytes / subscript.stride) - subscript.constant;
  for (const Subscript::Term& term : subscript.terms) {
    const std::optional<std::uint64_t> value = arguments.find(record.site, term.argument);
    if (!value) return std::nullopt;
    rest -= term.sign * *value;
  }
  return subscript.sign * rest;
}

}  // namespace

void PendingArguments::add(const KernelCode& code, std::span<const std::uint64_t> parameters) {
  const std::uint64_t kernel = kernel_of(parameters[1]);
  if (kernel >= kernels_.size()) kernels_.resize(kernel + 1);
  Launches& launches = kernels_[kernel];
  const bool is_first = std::exchange(launches.round, round_) != round_;
  launches.arguments.resize(code.arguments.size());
  const std::uint64_t* words = parameters.data() + header_words;
  for (auto known = launches.arguments.begin(); const Scalar type : code.arguments) {
    const std::uint64_t word = type == Scalar::ptr ? words[0] - words[1] : words[0];
    if (is_first) *known = word;
    if (*known != word) known->reset();
    words += words_of(type);
    ++known;
  }
}

std::optional<std::uint64_t> PendingArguments::find(SiteId site, std::uint32_t argument) const {
  const std::uint64_t kernel = kernel_of(site);
  if (kernel >= kernels_.size() || kernels_[kernel].round != round_) return std::nullopt;
  return kernels_[kernel].arguments.at(argument);
}

void add_kernel_details(Diagnostic& fault, const KernelCode& code, const FaultRecord& record,
                        const PendingArguments& arguments) {
  const DeviceSite& site = code.sites[site_index_of(record.site)];
  const auto bits_of = [&](const DeviceValue& value) -> std::optional<std::uint64_t> {
    switch (value.source) {
      case DeviceValue::Source::argument: return arguments.find(record.site, value.index);
      case DeviceValue::Source::record: return record.values.at(value.index);
      case DeviceValue::Source::subscript: return solve(site.subscript, record, arguments);
      default: return std::nullopt;
    }
  };
  std::vector<ShownValue> values;
  values.reserve(site.values.size());
  for (const DeviceValue& value : site.values) values.push_back(value.variable.with(bits_of(value)));
  add_details(fault, *site.site, std::move(values));

  for (std::uint64_t path = call_path_of(record.site); path != 0 && path < code.call_paths.size();
       path = code.call_paths[path].caller) {
    const Site& call = *code.call_paths[path].call;
    fault.calls.push_back(call);
    add_inlined_calls(call, fault.calls);
  }
}

}  // namespace accsh::runtime::gpu
