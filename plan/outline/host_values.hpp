// Lets the host compute values of a kernel that depend only on its arguments: sizes, counts, range tests.
#pragma once

#include "analysis/dataflow.hpp"
#include "plan/code.hpp"

namespace accsh::plan {

class HostValues {
 public:
  using NodeTest = std::function<bool(const ir::Node&)>;

  /// The free variables of `kernel` are the host's; `is_current` says which of their values, and which loads,
  /// are the same on the device. `host_copies` is as `capture_variables` gives it.
  HostValues(const Block& kernel, const VariableMap& host_copies, Emitter& host, NodeTest is_current = {});

  /// The very value that the kernel would compute; null if the host cannot know it.
  Expr exact(const Expr& expr) { return mirror(expr, Need::exact); }
  /// The same, but it may load, and so may fault.
  Expr for_test(const Expr& expr) { return mirror(expr, Need::test); }
  /// Also trusts the host's copy of a scalar that is on the device, so it serves only as a hint.
  Expr estimate(const Expr& expr) { return mirror(expr, Need::estimate); }

 private:
  enum class Need : std::uint8_t { exact, test, estimate };
  struct Definition {
    Expr value;
    bool is_exact = true;
    Expr mirrored;
  };

  [[nodiscard]] bool is_known(const Expr& expr, Need need) const;
  Expr mirror(const Expr& expr, Need need);

  Emitter& host_;
  NodeTest is_current_;
  VariableSet locals_;
  std::map<Variable*, Definition> definitions_;
};

}  // namespace accsh::plan
