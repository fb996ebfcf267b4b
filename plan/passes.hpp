// The table of the plan's passes, and the instruments that watch them.
#pragma once

#include <bitset>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ir/program.hpp"

namespace accsh::plan {

/// In the order in which they run.
enum class Pass : std::uint8_t {
  sema,
  host_kernels,
  count_loops,
  inline_routines,
  inline_calls,
  hoist_invariants,
  inner_loops,
  privatize,
  parallelize,
  infer_scalars,
  assign_levels,
  reshape,
  interchange,
  expand_reductions,
  capture,
  tables,
  lift_members,
  histogram,
  tune,
  hoist_checks,
  launch,
  specialize,
  propagate_constants,
  tile_products,
  hoist_inner_checks,
  tile,
  balance_rows,
  finish_reductions,
  stage,
  distribute,
  interleave,
  batch_loads,
  vectorize,
  host_loops,
  residency,
  futures,
  fusion,
};
constexpr std::size_t pass_count = static_cast<std::size_t>(Pass::fusion) + 1;

struct PassInfo {
  Pass pass;
  std::string_view name;
  bool is_optional;  ///< Without it a program gives the same results, more slowly.
  std::string_view description;
};

std::span<const PassInfo> all_passes();
/// Throws a `Fault` of the kind `usage` if there is none of that name.
const PassInfo& find_pass(std::string_view name);

/// The code that a pass works on.
struct PassSubject {
  const Site& site;  ///< The directive, and the function that holds it.
  const ir::Block& code;
  std::span<ir::Function* const> functions;  ///< What the code calls, if that is its own.
};

class Pipeline {
 public:
  /// Throws a `Fault` of the kind `usage` unless the pass is optional.
  void disable(const PassInfo& pass);
  [[nodiscard]] bool is_on(Pass pass) const { return !disabled_[static_cast<std::size_t>(pass)]; }

  /// Runs `action` unless the pass is off, and then the instruments.
  void run(Pass pass, const PassSubject& subject, const std::function<void()>& action) const;
  /// The instruments alone.
  void after(Pass pass, const PassSubject& subject) const;

  bool verifies = false;  ///< After each pass.
  std::optional<Pass> printed;
  std::string* printout = nullptr;  ///< Gets the code after `printed`.

 private:
  std::bitset<pass_count> disabled_;
};

}  // namespace accsh::plan
