// What a back end adds to a fault beside its message: the variables of its statement, and the calls that no
// unwinding passes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/diagnostic.hpp"
#include "support/scalar.hpp"

namespace accsh::runtime {

struct ShownVariable {
  std::string name;
  Location declared;
  Scalar type = Scalar::none;

  /// The value lies in the low bytes of `bits`.
  [[nodiscard]] ShownValue with(std::optional<std::uint64_t> bits) const;
  bool operator==(const ShownVariable&) const = default;
};

/// Does nothing unless the fault arose at `site`, and not in something that this called or waited for.
void add_details(Diagnostic& fault, const Site& site, std::vector<ShownValue> values);

/// The calls whose place the code of `site` has taken, innermost first.
void add_inlined_calls(const Site& site, std::vector<Site>& calls);

}  // namespace accsh::runtime
