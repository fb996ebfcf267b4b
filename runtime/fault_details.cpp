#include "runtime/fault_details.hpp"

#include <algorithm>
#include <bit>

namespace accsh::runtime {
namespace {

/// The other faults are not the statement's doing, or give their own numbers.
bool depends_on_values(Kind kind) {
  switch (kind) {
    case Kind::bounds:
    case Kind::null:
    case Kind::use_after_free:
    case Kind::read_only:
    case Kind::misaligned:
    case Kind::not_present:
    case Kind::division:
    case Kind::assertion: return true;
    default: return false;
  }
}

/// Gives a caller's variable the name of the parameter that it stands for.
void name_as_written(ShownValue& value, const InlinedCall* inlined) {
  if (inlined == nullptr) return;
  name_as_written(value, inlined->call.inlined.get());
  const auto alias = std::ranges::find(inlined->aliases, value.declared, &InlinedCall::Alias::argument);
  if (alias != inlined->aliases.end()) value = {alias->name, alias->parameter, value.text};
}

}  // namespace

ShownValue ShownVariable::with(std::optional<std::uint64_t> bits) const {
  const auto text = [&] {
    if (type == Scalar::f32)
      return fmt::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(*bits)));
    if (type == Scalar::f64) return fmt::format("{}", std::bit_cast<double>(*bits));
    return type == Scalar::u64 ? std::to_string(*bits) : std::to_string(wrap(type, *bits));
  };
  return {name, declared, bits ? text() : ""};
}

void add_details(Diagnostic& fault, const Site& site, std::vector<ShownValue> values) {
  if (fault.where != site.where || !fault.values.empty() || !fault.calls.empty()) return;
  add_inlined_calls(site, fault.calls);
  if (!depends_on_values(fault.kind)) return;
  for (ShownValue& value : values) name_as_written(value, site.inlined.get());
  fault.values = std::move(values);
}

void add_inlined_calls(const Site& site, std::vector<Site>& calls) {
  for (const InlinedCall* each = site.inlined.get(); each != nullptr; each = each->call.inlined.get())
    calls.push_back(each->call);
}

}  // namespace accsh::runtime
