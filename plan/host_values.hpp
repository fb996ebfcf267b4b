// Lets the host compute values of a kernel that depend only on its arguments: sizes, counts, range tests.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

class HostValues {
 public:
  /// The free variables of `kernel` are the host's. `host_copies` is as `capture_variables` gives it.
  HostValues(const Block& kernel, const VariableMap& host_copies, Emitter& host);

  /// The very value that the kernel would compute; null if the host cannot know it.
  Expr exact(const Expr& expr) { return mirror(expr, false); }

  /// Also trusts the host's copy of a scalar that is on the device, so it serves only as a hint.
  Expr estimate(const Expr& expr) { return mirror(expr, true); }

 private:
  struct Definition {
    Expr value;
    bool is_exact = true;
    Expr mirrored;
  };

  [[nodiscard]] bool is_known(const Expr& expr, bool may_estimate) const;
  Expr mirror(const Expr& expr, bool may_estimate);

  Emitter& host_;
  VariableSet locals_;
  std::map<Variable*, Definition> definitions_;
};

}  // namespace accsh::plan
